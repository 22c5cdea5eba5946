# Three nodes on three machines, each with a copy of the messages on its own volume. Apply secret.yaml first.
apiVersion: v1
kind: ConfigMap
metadata:
  name: postbag
data:
  postbag.yaml: |
    listen: 0.0.0.0:4222
    http: 0.0.0.0:8222
    data: /data/postbag-data
    ha:
      mode: replicated
      listen: 0.0.0.0:6222
      nodes: [postbag-0.postbag-nodes:6222, postbag-1.postbag-nodes:6222, postbag-2.postbag-nodes:6222]
      secret_file: /etc/postbag/secret/ha-secret
    users:
      - {name: admin, password_file: /etc/postbag/secret/admin-password, admin: true}
      - {name: app, password_file: /etc/postbag/secret/app-password, send: [">"], receive: [">"]}
      - {name: monitor, password_file: /etc/postbag/secret/monitor-password, monitor: true}
---
# Any node passes its clients on to the master.
apiVersion: v1
kind: Service
metadata:
  name: postbag
spec:
  selector: {app.kubernetes.io/name: postbag}
  ports:
    - {name: clients, port: 4222, targetPort: clients}
---
apiVersion: v1
kind: Service
metadata:
  name: postbag-nodes
spec:
  clusterIP: None
  # No node is ready until it has found the others by these names.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: postbag}
  ports:
    - {name: routes, port: 6222, targetPort: routes}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: postbag
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: postbag}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postbag
spec:
  # The number of nodes cannot change after the first start.
  replicas: 3
  serviceName: postbag-nodes
  # The first start needs all three, so none may wait until another is ready.
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate}
  selector:
    matchLabels: {app.kubernetes.io/name: postbag}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postbag}
    spec:
      terminationGracePeriodSeconds: 60
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: postbag}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postbag
          image: registry.example.com/postbag:1 # push what make image builds, and name it here
          args: [serve, --config, /etc/postbag/config/postbag.yaml, --log-format, json]
          env:
            - name: POSTBAG_HA_NODE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: clients, containerPort: 4222}
            - {name: http, containerPort: 8222}
            - {name: routes, containerPort: 6222}
          # With tls.cert, add scheme: HTTPS to each httpGet. With tls.ca too, list http in tls.one_way: a probe has no certificate.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Never /readyz: that would restart the nodes that wait for a quorum.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            # A node passes /readyz before its copy has caught up. This gives it time before the next one stops.
            # minReadySeconds would not: a drain ignores it, and with Parallel so does the rolling update of many Kubernetes versions.
            initialDelaySeconds: 30
            periodSeconds: 2
            timeoutSeconds: 3
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            # Near this limit the broker refuses sends. A waiting message takes about 180 bytes.
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/postbag/config, readOnly: true}
            - {name: secret, mountPath: /etc/postbag/secret, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: postbag}
        - name: secret
          secret: {secretName: postbag, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
