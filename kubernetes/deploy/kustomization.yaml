# kubectl apply -k kubernetes/deploy. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
  - controller.yaml
  - rbac.yaml
  - ingressclass.yaml
images:
  # Put your image here. Data planes run the same one as the controller, so a new tag upgrades them all.
  - name: plateau-kubernetes
    newName: plateau-kubernetes
    newTag: latest
