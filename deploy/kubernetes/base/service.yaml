apiVersion: v1
kind: Service
metadata:
  name: streamsed
spec:
  selector:
    app.kubernetes.io/name: streamsed
  ports:
    - {name: http, port: 8765, targetPort: http}
