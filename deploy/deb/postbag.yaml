# The messages are in /var/lib/postbag. Removing or purging the package leaves them there.
# Any program on this machine may connect and do everything, until there are users.
# The broker refuses other addresses than loopback without them.
listen: 127.0.0.1:4222

# The console and /metrics.
#http: 127.0.0.1:8222

#users:
#  - {name: ops, password_file: /etc/postbag/ops.password, admin: true}
