# admin runs pulsarctl or pulsar-admin, whichever the image has.
PATH=$PATH:/pulsar/bin
has() { command -v "$1" >/dev/null; }
admin() {
  : "${webServiceURL:?is missing from the ConfigMap that pulsarConfig names}"
  if [ -n "$clientAuthenticationPlugin" ]; then
    set -- --auth-plugin "$clientAuthenticationPlugin" --auth-params "$clientAuthenticationParameters" "$@"
  fi
  if [ "$useTls" = true ]; then
    [ "$tlsAllowInsecureConnection" != true ] || set -- --tls-allow-insecure "$@"
    [ "${tlsHostnameVerificationEnable:-true}" != true ] || set -- --tls-enable-hostname-verification "$@"
    [ -z "$tlsTrustCertsFilePath" ] || set -- --tls-trust-cert-path "$tlsTrustCertsFilePath" "$@"
  fi
  if has pulsarctl; then
    pulsarctl --admin-service-url "$webServiceURL" "$@"
  else
    pulsar-admin --admin-url "$webServiceURL" "$@"
  fi
}
