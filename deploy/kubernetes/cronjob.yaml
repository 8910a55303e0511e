# A nightly job in one pod, with two local workers. It needs the ConfigMap dcomp-job and the
# Secret dcomp-storage: see docs/deployment.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dcomp-nightly
spec:
  schedule: "0 2 * * *"
  timeZone: Etc/UTC
  # Overlapping runs are safe, but they would do the same work twice.
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 21600
      # A retry cannot cure a bad job file or bad input (2) or a refusal (3), and would hide a quarantine (4).
      podFailurePolicy:
        rules:
          - action: FailJob
            onExitCodes: {containerName: dcomp, operator: In, values: [2, 3, 4]}
      template:
        spec:
          restartPolicy: Never
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: dcomp
              image: registry.example.com/dcomp:latest
              command: [dcomp, run, /job/job.toml, --workers, "2", --json-logs]
              env:
                - {name: XDG_CACHE_HOME, value: /tmp/cache}
              envFrom:
                - secretRef: {name: dcomp-storage}
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
              volumeMounts:
                - {name: job, mountPath: /job, readOnly: true}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: job
              configMap: {name: dcomp-job}
            - {name: tmp, emptyDir: {}}
