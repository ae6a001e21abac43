# Removes the subscription $1 from "topic NAME" and from each "pattern NAMESPACE
# REGEXP" that follows. The broker keeps one that still has consumers.
subscription=$1
shift
status=0
unsubscribe() {
  if has pulsarctl; then
    said=`admin subscriptions delete "$1" "$subscription" 2>&1`
  else
    said=`admin topics unsubscribe -s "$subscription" "$1" 2>&1`
  fi && echo "Removed the subscription from $1" && return
  echo "$1: $said"
  echo "$said" | grep -qiE '(subscription|topic|namespace).* (not found|does not exist)|code: 404' || status=1
}
while [ $# -gt 0 ]; do
  if [ "$1" = topic ]; then
    unsubscribe "$2"
    shift 2
    continue
  fi
  listed=`admin topics list "$2"` || { echo "$listed"; status=1; }
  topics=`echo "$listed" | grep -oE '(non-)?persistent://[^ |"]+' | sed -E 's/-partition-[0-9]+$//' | sort -u | grep -xE -e "$3"`
  [ $? -le 1 ] || status=1
  set -f
  for topic in $topics; do unsubscribe "$topic"; done
  shift 3
done
exit $status
