# Never stored: a dry run of it shows that cert-manager's webhook answers.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: demo-probe, namespace: default}
spec:
  selfSigned: {}
