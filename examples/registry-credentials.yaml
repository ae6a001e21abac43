# A private mirror with a password. The Secret travels because of its label.
apiVersion: v1
kind: Secret
metadata:
  name: mirror-login
  namespace: hubward-system
  labels:
    hubward.dev/share: "true"
type: kubernetes.io/basic-auth
stringData:
  username: fleet
  password: change-me
---
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata:
  name: quay-mirror
spec:
  placement:
    clusterSelector: {}
  template:
    registries:
      - name: quay.io
        mirrors:
          - url: https://harbor.example.com/quay
            credentialsSecretRef: {name: mirror-login}
