apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: streamsed
spec:
  # A second replica would report every sound again. To grow, add a site.
  replicas: 1
  serviceName: streamsed
  selector:
    matchLabels:
      app.kubernetes.io/name: streamsed
  template:
    metadata:
      labels:
        app.kubernetes.io/name: streamsed
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: streamsed
          image: streamsed
          envFrom:
            - secretRef: {name: streamsed-secrets}
          ports:
            - {name: http, containerPort: 8765}
          # Never /healthz: one dead camera would restart, or hide, all the others.
          livenessProbe:
            httpGet: {path: /livez, port: http}
          readinessProbe:
            httpGet: {path: /livez, port: http}
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 60
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/streamsed, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: settings
          configMap: {name: streamsed}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
