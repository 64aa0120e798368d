# Tags an archive on a Dask cluster: see docs/how-to/cluster.md.
# `streamsed-cluster` stands for an image with `pip install '.[cpu,cluster]'`, and `archive` for a ReadWriteMany claim.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: tag}
spec:
  podSelector: {matchLabels: {app: tag}}
  ingress: [{from: [{podSelector: {matchLabels: {app: tag}}}]}]
---
apiVersion: v1
kind: Service
metadata: {name: tag-scheduler}
spec:
  selector: {app: tag, role: scheduler}
  ports: [{port: 8786}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tag-scheduler}
spec:
  selector: {matchLabels: {app: tag, role: scheduler}}
  template:
    metadata: {labels: {app: tag, role: scheduler}}
    spec:
      containers:
        - {name: scheduler, image: streamsed-cluster, command: [dask, scheduler, --no-dashboard]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tag-workers}
spec:
  replicas: 8
  selector: {matchLabels: {app: tag, role: worker}}
  template:
    metadata: {labels: {app: tag, role: worker}}
    spec:
      containers:
        - name: worker
          image: streamsed-cluster
          command: [dask, worker, "tcp://tag-scheduler:8786", --nthreads, "4", --no-dashboard]
          resources: {requests: {cpu: "4", memory: 1Gi}}
          volumeMounts: [{name: archive, mountPath: /archive}]
      volumes: [{name: archive, persistentVolumeClaim: {claimName: archive}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: tag}
spec:
  backoffLimit: 2  # a retry resumes; the Job also fails when any recording is unreadable
  template:
    metadata: {labels: {app: tag, role: command}}
    spec:
      restartPolicy: Never
      containers:
        - name: tag
          image: streamsed-cluster
          command: [streamsed, tag, /archive/recordings, --cluster, "tcp://tag-scheduler:8786",
                    --output, /archive/results/events.csv, --report, /archive/results/report.csv]
          volumeMounts: [{name: archive, mountPath: /archive}]
      volumes: [{name: archive, persistentVolumeClaim: {claimName: archive}}]
