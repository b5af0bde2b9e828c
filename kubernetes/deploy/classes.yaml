apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: plateau
spec:
  controllerName: example.com/plateau
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: plateau
spec:
  controller: example.com/plateau
