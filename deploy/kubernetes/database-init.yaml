# Creates the tables and the store for database.yaml. Run it once, with kubectl create.
# It is no init container, because a pod with a wrong dsn would then make an empty store, and serve that.
apiVersion: batch/v1
kind: Job
metadata:
  name: postbag-init
spec:
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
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
        - name: init
          image: registry.example.com/postbag:1 # push what make image builds, and name it here
          args: [init, --config, /etc/postbag/config/postbag.yaml]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/postbag/config, readOnly: true}
            - {name: secret, mountPath: /etc/postbag/secret, readOnly: true}
      volumes:
        - name: config
          configMap: {name: postbag}
        - name: secret
          secret: {secretName: postbag, defaultMode: 0440}
