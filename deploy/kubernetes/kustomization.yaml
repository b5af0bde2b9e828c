apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [config.yaml, gateway.yaml, rbac.yaml, redis.yaml]
images:
  - {name: plateau, newName: plateau, newTag: latest} # your build of deploy/Dockerfile
