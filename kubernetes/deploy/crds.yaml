# The Go types are in internal/api.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routepolicies.plateau.example.com
  labels:
    gateway.networking.k8s.io/policy: Inherited
spec:
  group: plateau.example.com
  scope: Namespaced
  names: {kind: RoutePolicy, plural: routepolicies, categories: [gateway-api]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Accepted, type: string, jsonPath: '.status.ancestors[0].conditions[0].status'}
        - {name: Reason, type: string, jsonPath: '.status.ancestors[0].conditions[0].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Adds priority, authentication, rate limits and caching to routes in its own namespace.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [targetRefs]
              properties:
                targetRefs:
                  description: What the policy applies to. For a Gateway, that is all its routes.
                  type: array
                  minItems: 1
                  maxItems: 16
                  items:
                    type: object
                    required: [group, kind, name]
                    properties:
                      group: {type: string, enum: [gateway.networking.k8s.io, networking.k8s.io]}
                      kind: {type: string, enum: [Gateway, HTTPRoute, GRPCRoute, Ingress]}
                      name: {type: string, minLength: 1, maxLength: 253}
                      sectionName: {type: string, minLength: 1, maxLength: 253, description: The name of one rule of a route.}
                    x-kubernetes-validations:
                      - rule: "(self.kind == 'Ingress') == (self.group == 'networking.k8s.io')"
                        message: the group of an Ingress is networking.k8s.io, and that of the others gateway.networking.k8s.io
                      - rule: "!has(self.sectionName) || self.kind in ['HTTPRoute', 'GRPCRoute']"
                        message: sectionName names a rule of an HTTPRoute or a GRPCRoute
                priority:
                  description: Under overload, low is refused first.
                  type: string
                  enum: [low, normal, high]
                auth:
                  description: Who is admitted. If it is invalid, the routes refuse all requests.
                  type: object
                  x-kubernetes-validations:
                    - rule: "[has(self.jwt), has(self.basic), has(self.apiKeys), has(self.forward)].exists_one(given, given)"
                      message: auth needs exactly one of jwt, basic, apiKeys and forward
                  properties:
                    jwt:
                      description: Accepts bearer tokens. With neither jwksURL nor secretName, the issuer's keys are discovered.
                      type: object
                      properties:
                        issuer: &url {type: string, minLength: 1, maxLength: 2048}
                        audiences: &texts {type: array, maxItems: 64, items: {type: string, minLength: 1, maxLength: 2048}}
                        jwksURL: *url
                        secretName: {type: string, maxLength: 253, description: A Secret whose entry jwt-secret is a shared key.}
                        cookie: {type: string, maxLength: 256, description: The cookie that has the token if no header does.}
                    basic:
                      type: object
                      required: [secretName]
                      properties:
                        secretName: {type: string, maxLength: 253, description: A Secret with the entry htpasswd.}
                        realm: {type: string, maxLength: 256}
                    apiKeys:
                      type: object
                      required: [secretName]
                      properties:
                        secretName: {type: string, maxLength: 253, description: A Secret whose entry api-keys has a name and a key on each line.}
                        header: {type: string, maxLength: 256, description: The default is X-API-Key.}
                    forward:
                      description: Asks a Service about each request. A 2xx status admits it.
                      type: object
                      required: [backendRef]
                      properties:
                        backendRef:
                          type: object
                          required: [name, port]
                          properties:
                            name: {type: string, maxLength: 253}
                            namespace: {type: string, maxLength: 63, description: Another namespace needs a ReferenceGrant.}
                            port: {type: integer, format: int32, minimum: 1, maximum: 65535}
                        path: *url
                        copyHeaders: *texts
                        signIn: *url
                        cache: &duration {type: string, pattern: '^([0-9]{1,5}(h|m|s|ms)){1,4}$'}
                    claimHeaders:
                      description: Request headers, and the claims that fill them.
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string, maxLength: 256}
                    require:
                      description: Conditions on claims.
                      type: array
                      maxItems: 16
                      items:
                        type: object
                        required: [claim]
                        properties:
                          claim: {type: string, maxLength: 256}
                          all: *texts
                          any: *texts
                rateLimits:
                  description: Each is one budget for all the policy's routes. If one is invalid, they refuse all requests. Replicas share it if their GatewaySettings name a Redis.
                  type: array
                  maxItems: 4
                  items:
                    type: object
                    required: [rate]
                    properties:
                      rate: {type: string, maxLength: 64, description: 'Such as 100/s, 30/m or 5/10s.'}
                      burst: {type: integer, minimum: 1, maximum: 1000000000}
                      by: {type: string, maxLength: 256, description: 'Who gets a budget of their own: all (the default), ip, header:NAME or claim:NAME.'}
                      algorithm: {type: string, enum: [token_bucket, sliding_window]}
                      dryRun: {type: boolean}
                cache:
                  description: Stores responses by RFC 9111. Write {} for the defaults.
                  type: object
                  properties:
                    ttl: *duration
                    staleWhileRevalidate: *duration
                    staleIfError: *duration
                    key: {type: string, maxLength: 1024, description: 'Variables that keep responses apart, such as {header.X-Tenant}.'}
            status:
              type: object
              properties:
                ancestors:
                  description: One entry for each target.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    properties:
                      ancestorRef:
                        type: object
                        properties: {group: &text {type: string}, kind: *text, name: *text, sectionName: *text}
                      controllerName: *text
                      conditions:
                        type: array
                        items:
                          type: object
                          properties:
                            type: *text
                            status: *text
                            reason: *text
                            message: *text
                            observedGeneration: {type: integer, format: int64}
                            lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gatewaysettings.plateau.example.com
spec:
  group: plateau.example.com
  scope: Namespaced
  names: {kind: GatewaySettings, plural: gatewaysettings, singular: gatewaysetting, categories: [gateway-api]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The parameters of a Gateway, a GatewayClass or an IngressClass. Its Secrets are in its own namespace.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                replicas:
                  description: Without it there is one, and kubectl scale or an autoscaler may change that.
                  type: integer
                  format: int32
                  minimum: 0
                  maximum: 10000
                resources:
                  type: object
                  properties:
                    requests: &quantities
                      type: object
                      maxProperties: 16
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        # One that the controller could not decode would stop it from reading any GatewaySettings.
                        pattern: '^[0-9]{1,18}(\.[0-9]{1,9})?([KMGT]i|[mkMGT])?$'
                    limits: *quantities
                service:
                  type: object
                  properties:
                    type: {type: string, enum: [LoadBalancer, NodePort, ClusterIP], description: The default is LoadBalancer.}
                    externalTrafficPolicy: {type: string, enum: [Local, Cluster], description: "The default is Local, which keeps the client's address."}
                    loadBalancerClass: {type: string, maxLength: 316}
                    annotations: {type: object, maxProperties: 64, additionalProperties: {type: string, maxLength: 4096}}
                trustedProxies:
                  description: Addresses and CIDR ranges whose X-Forwarded-For and X-Forwarded-Proto are believed.
                  type: array
                  maxItems: 1000
                  items: {type: string, maxLength: 64}
                proxyProtocol: {type: boolean, description: Requires the PROXY protocol from the load balancer.}
                accessLog: {type: boolean, description: Writes a line of JSON for each request.}
                redis:
                  description: Where replicas share their rate limits.
                  type: object
                  required: [url]
                  properties:
                    url: {type: string, maxLength: 2048, pattern: '^rediss?://'}
                    secretName: {type: string, maxLength: 253, description: A Secret with the entry redis-password.}
                metricsSecretName: {type: string, maxLength: 253, description: A Secret whose entry metrics-token opens the metrics and the status page.}
                defaultCertificateSecretName: {type: string, maxLength: 253, description: For the hosts of an IngressClass that have no certificate.}
