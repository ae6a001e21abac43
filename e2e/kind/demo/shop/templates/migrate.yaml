apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: hubward-demo/busybox:local
          command: [sh, -c, 'sleep 3 && echo "Migrated for revision {{ .Release.Revision }}"']
