apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
nameSuffix: -north
labels:
  - pairs: {app.kubernetes.io/instance: north}
    includeSelectors: true
configMapGenerator:
  - name: streamsed
    files: [streamsed.yaml]
