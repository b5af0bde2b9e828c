# kubectl apply -k kubernetes/deploy, once the Gateway API's CRDs are installed. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
  - controller.yaml
  - rbac.yaml
  - classes.yaml
images:
  # Put your registry's name for the image here. Data planes run the same image as the controller.
  - name: plateau-kubernetes
    newName: plateau-kubernetes
    newTag: latest
