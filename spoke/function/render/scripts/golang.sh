# Starts the Go function $1. Its configuration is the JSON object $2, and what
# only the pod knows.
conf="{\"instanceID\":${POD_NAME##*-}"
text() {
  local value=${2//\\/\\\\}
  value=${value//\"/\\\"}
  value=${value//$'\n'/\\n}
  value=${value//$'\r'/\\r}
  value=${value//$'\t'/\\t}
  conf+=",\"$1\":\"$value\""
}
text pulsarServiceURL "$brokerServiceURL"
text pulsarWebServiceUrl "$webServiceURL"
text clientAuthenticationPlugin "$clientAuthenticationPlugin"
text clientAuthenticationParameters "$clientAuthenticationParameters"
case $brokerServiceURL in pulsar+ssl://* | https://*) useTls=true ;; esac
if [ "$useTls" = true ]; then
  text tlsTrustCertsFilePath "$tlsTrustCertsFilePath"
  [ "$tlsAllowInsecureConnection" != true ] || conf+=',"tlsAllowInsecureConnection":true'
  [ "${tlsHostnameVerificationEnable:-true}" != true ] || conf+=',"tlsHostnameVerificationEnable":true'
fi
[ -x "$1" ] || chmod +x "$1"
exec "$1" -instance-conf "$conf,${2:1}"
