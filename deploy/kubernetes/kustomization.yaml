apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [sites/north, sites/south]
images:
  - name: streamsed
    newName: registry.example/streamsed # where you pushed the image of deploy/Dockerfile
    newTag: "1"
