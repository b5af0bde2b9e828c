# The controller makes the GatewayClass plateau itself, once the cluster has the Gateway API.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: plateau
spec:
  controller: example.com/plateau
