# A CA to replace the hub's: see docs/operating/security.md#replacing-the-ca. Back up its Secret.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: hubward-ca-2-self-signed
  namespace: hubward-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: hubward-ca-2
  namespace: hubward-system
spec:
  isCA: true
  commonName: Hubward CA 2
  secretName: hubward-ca-2
  duration: 87600h
  privateKey:
    algorithm: ECDSA
    size: 256
    # Spokes know a CA by its key, so renewal must keep it.
    rotationPolicy: Never
  issuerRef:
    name: hubward-ca-2-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: hubward-ca-2
  namespace: hubward-system
spec:
  ca:
    secretName: hubward-ca-2
