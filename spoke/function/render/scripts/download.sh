# Downloads the package $1 to the file $2. An image with neither wget nor curl has its
# language's own client.
set -e
rm -f "$2"
fetch() {
  if has wget; then
    wget -q -O "$2" "$1"
  elif has curl; then
    curl -fsSL -o "$2" "$1"
  elif has python3; then
    python3 -c 'import sys, urllib.request; urllib.request.urlretrieve(*sys.argv[1:])' "$1" "$2"
  elif has java; then
    source=`mktemp`
    cat >"$source" <<'END'
import java.net.*;
import java.net.http.*;
import java.nio.file.*;

class Fetch {
    public static void main(String[] args) throws Exception {
        HttpResponse<Path> response = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).followRedirects(HttpClient.Redirect.NORMAL).build()
            .send(HttpRequest.newBuilder(URI.create(args[0].replace(" ", "%20"))).build(), HttpResponse.BodyHandlers.ofFile(Path.of(args[1])));
        if (response.statusCode() != 200) {
            throw new Exception("the server answered " + response.statusCode());
        }
    }
}
END
    java -XX:TieredStopAtLevel=1 -XX:MaxRAMPercentage=50 --source 11 "$source" "$1" "$2"
  else
    echo 'The image has none of wget, curl, python3 and java. Set downloaderImage to one that has.' >&2
    return 1
  fi
}
case $1 in
http://* | https://*)
  fetch "$1" "$2" ;;
function://* | source://* | sink://*)
  admin packages download "$1" --path "$2" ;;
*)
  admin functions download --path "$1" --destination-file "$2" ;;
esac
chmod +x "$2"
