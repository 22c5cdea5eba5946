# A master and a standby that keep the messages in PostgreSQL, and need no disk.
# Apply secret.yaml first. The pods fail until database-init.yaml has run once.
apiVersion: v1
kind: ConfigMap
metadata:
  name: postbag
data:
  postbag.yaml: |
    listen: 0.0.0.0:4222
    http: 0.0.0.0:8222
    ha:
      mode: database
      dsn_file: /etc/postbag/secret/dsn
    users:
      - {name: admin, password_file: /etc/postbag/secret/admin-password, admin: true}
      - {name: app, password_file: /etc/postbag/secret/app-password, send: [">"], receive: [">"]}
      - {name: monitor, password_file: /etc/postbag/secret/monitor-password, monitor: true}
---
# This leads to the standby too. A client that gets the standby connects again, until it has the master.
apiVersion: v1
kind: Service
metadata:
  name: postbag
spec:
  selector: {app.kubernetes.io/name: postbag}
  ports:
    - {name: clients, port: 4222, targetPort: clients}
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
kind: Deployment
metadata:
  name: postbag
spec:
  replicas: 2
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: postbag}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postbag}
    spec:
      terminationGracePeriodSeconds: 60
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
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
          # With tls.cert, add scheme: HTTPS to each httpGet. With tls.ca too, list http in tls.one_way: a probe has no certificate.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Never /readyz: that would restart every standby.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz, which only the master passes: a rolling update or a drain would wait for the standby for ever.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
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
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: config
          configMap: {name: postbag}
        - name: secret
          secret: {secretName: postbag, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
