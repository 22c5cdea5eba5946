# Fill in a copy, keep it out of version control, and apply it first. A broker does not start with an empty value.
# Make each password and the secret with: openssl rand -base64 32
apiVersion: v1
kind: Secret
metadata:
  name: postbag
stringData:
  admin-password: ""
  app-password: ""
  monitor-password: ""
  # Only for database.yaml, such as postgres://postbag:PASSWORD@db/postbag?sslmode=verify-full
  dsn: ""
  # Only for replicated.yaml. After changing it, delete all three pods at once: nodes with different secrets cannot join.
  ha-secret: ""
