# Downloads the package $1 to the file $2.
set -e
rm -f "$2"
case $1 in
http://* | https://*)
  if has wget; then wget -q -O "$2" "$1"; else curl -fsSL -o "$2" "$1"; fi ;;
function://* | source://* | sink://*)
  admin packages download "$1" --path "$2" ;;
*)
  admin functions download --path "$1" --destination-file "$2" ;;
esac
chmod +x "$2"
