# Creates the subscription $1 at the earliest message of each topic that follows,
# unless the topic has it already.
subscription=$1
shift
for topic; do
  if has pulsarctl; then
    said=`admin subscriptions create --messageId earliest "$topic" "$subscription" 2>&1`
  else
    said=`admin topics create-subscription --messageId earliest -s "$subscription" "$topic" 2>&1`
  fi && continue
  echo "$topic: $said"
  echo "$said" | grep -qi 'subscription already exists' || exit 1
done
