# Starts Pulsar's Java or Python runtime: "$@", and what only the pod knows.
set -- "$@" --instance_id "${POD_NAME##*-}" --pulsar_serviceurl "$brokerServiceURL"
if [ -n "$clientAuthenticationPlugin" ]; then
  set -- "$@" --client_auth_plugin "$clientAuthenticationPlugin" --client_auth_params "${hubward_auth_placeholder:-$clientAuthenticationParameters}"
fi
case $brokerServiceURL in pulsar+ssl://* | https://*) useTls=true ;; esac
if [ "$useTls" = true ]; then
  set -- "$@" --use_tls true --tls_allow_insecure "${tlsAllowInsecureConnection:-false}" \
    --hostname_verification_enabled "${tlsHostnameVerificationEnable:-true}"
  [ -z "$tlsTrustCertsFilePath" ] || set -- "$@" --tls_trust_cert_path "$tlsTrustCertsFilePath"
fi
exec "$@"
