apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
nameSuffix: -south
labels:
  - pairs: {app.kubernetes.io/instance: south}
    includeSelectors: true
configMapGenerator:
  - name: streamsed
    files: [streamsed.yaml]
