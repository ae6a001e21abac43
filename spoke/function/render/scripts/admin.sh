# admin runs pulsarctl or pulsar-admin, whichever the image has.
PATH=$PATH:/pulsar/bin
case $webServiceURL in https://*) useTls=true ;; esac
has() { command -v "$1" >/dev/null; }
tool() {
  if [ "$useTls" = true ]; then
    # pulsarctl would take the next word for a bare switch's value.
    on=
    if has pulsarctl; then on='=true'; fi
    [ "$tlsAllowInsecureConnection" != true ] || set -- "--tls-allow-insecure$on" "$@"
    [ "${tlsHostnameVerificationEnable:-true}" != true ] || set -- "--tls-enable-hostname-verification$on" "$@"
    [ -z "$tlsTrustCertsFilePath" ] || set -- --tls-trust-cert-path "$tlsTrustCertsFilePath" "$@"
  fi
  if has pulsarctl; then
    pulsarctl --admin-service-url "$webServiceURL" "$@"
  else
    pulsar-admin --admin-url "$webServiceURL" "$@"
  fi
}
parameter() {
  printf '%s\n' "$clientAuthenticationParameters" | tr -d '\n' | sed -nE 's|\\/|/|g; s/.*"'"$1"'"[[:space:]]*:[[:space:]]*"([^"]*)".*/\1/p'
}
# pulsarctl does not read OAuth2's settings from a plugin's parameters.
if has pulsarctl && [ -z "$oauth2KeyFile" ] && [ "${clientAuthenticationPlugin##*.}" = AuthenticationOAuth2 ]; then
  oauth2KeyFile=`parameter privateKey` oauth2Issuer=`parameter issuerUrl`
  oauth2Audience=`parameter audience` oauth2Scope=`parameter scope`
fi
admin() {
  : "${webServiceURL:?is missing from the ConfigMap that pulsarConfig names}"
  if has pulsarctl && [ -n "$oauth2KeyFile" ]; then
    # It takes OAuth2 only from a context, which it keeps in the home folder.
    export HOME=/tmp
    tool context set function --key-file "$oauth2KeyFile" --issuer-endpoint "$oauth2Issuer" \
      --audience "$oauth2Audience" --scope "$oauth2Scope" >&2 && tool oauth2 activate >&2 && tool "$@"
  elif [ -n "$clientAuthenticationPlugin" ]; then
    tool --auth-plugin "$clientAuthenticationPlugin" --auth-params "$clientAuthenticationParameters" "$@"
  else
    tool "$@"
  fi
}
