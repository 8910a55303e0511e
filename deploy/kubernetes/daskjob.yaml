# One run on a cluster of its own, which the Dask operator starts and removes. The operator sets
# DASK_SCHEDULER_ADDRESS in the job and the workers. It needs the ConfigMap dcomp-job and the
# Secret dcomp-storage: see docs/deployment.md.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: dcomp
spec:
  job:
    spec:
      # The operator removes the cluster when this pod fails, which a restarting pod never does.
      restartPolicy: Never
      securityContext: &pod-security
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: job
          image: &image registry.example.com/dcomp:latest
          command: [dcomp, run, /job/job.toml, --json-logs]
          envFrom: &storage
            - secretRef: {name: dcomp-storage}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /job, readOnly: true}
      volumes:
        - name: job
          configMap: {name: dcomp-job}
  cluster:
    spec:
      worker:
        replicas: 2
        spec:
          securityContext: *pod-security
          containers:
            - name: worker
              image: *image
              command: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "2", --memory-limit, 4GiB, --no-dashboard]
              envFrom: *storage
              resources:
                requests: {cpu: "2", memory: 4608Mi}
                limits: {memory: 4608Mi}
              securityContext: *container-security
      scheduler:
        spec:
          securityContext: *pod-security
          containers:
            - name: scheduler
              image: *image
              command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --dashboard-address, "0.0.0.0:8787"]
              # The scheduler unpickles each graph, and with it the file systems that its tasks use.
              envFrom: *storage
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
                - {name: http-dashboard, containerPort: 8787, protocol: TCP}
              readinessProbe:
                httpGet: {port: http-dashboard, path: /health}
                periodSeconds: 5
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 2Gi}
              securityContext: *container-security
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: dcomp
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, protocol: TCP, port: 8786, targetPort: tcp-comm}
            - {name: http-dashboard, protocol: TCP, port: 8787, targetPort: http-dashboard}
