# Creates the file $1 once Java's runtime has subscribed. The runtime says that on none of
# its ports, but its next step is to initialize the class JavaInstance, which the JVM
# can report. The option $2, which is also among those that follow, asks for that.
subscribed=$1 report=$2
shift 2
rm -f "$subscribed"
if JAVA_TOOL_OPTIONS='' JDK_JAVA_OPTIONS='' "$1" -Xlog:class+init -version 2>&1 | grep Initializing >/dev/null; then
  exec 3> >(
    grep -qF "Initializing 'org/apache/pulsar/functions/instance/JavaInstance'" && echo yes >"$subscribed"
    exec cat >/dev/null
  )
else
  # Java 8 cannot, which leaves only the metrics port to go by. The empty
  # file tells the liveness probe so.
  for argument; do
    shift
    [ "$argument" = "$report" ] || set -- "$@" "$argument"
  done
  : >"$subscribed"
fi
