# deploy/tools/deb fills in the variables, and the paths start at deploy/tools.
name: postbag
arch: ${ARCH}
version: ${VERSION}
section: net
priority: optional
maintainer: Postbag maintainers <maintainers@users.noreply.postbag.example>
description: |-
  JMS-shaped message broker
  The broker, its command line and a systemd unit. Installing starts nothing.
contents:
  - {src: "${BINARY}", dst: /usr/bin/postbag, expand: true, file_info: {mode: 0755}}
  - {src: "${UNIT}", dst: /usr/lib/systemd/system/postbag.service, expand: true, file_info: {mode: 0644}}
  - {src: ../alerts.yml, dst: /usr/share/postbag/alerts.yml, file_info: {mode: 0644}}
  - {src: ../dashboard.json, dst: /usr/share/postbag/dashboard.json, file_info: {mode: 0644}}
  - {dst: /etc/postbag, type: dir, file_info: {mode: 0750, group: postbag-config}}
  - {src: ../deb/postbag.yaml, dst: /etc/postbag/postbag.yaml, type: config|noreplace, file_info: {mode: 0640, group: postbag-config}}
# The unit reloads with the program kill.
depends: [procps]
deb:
  predepends: [passwd]
scripts:
  preinstall: ../deb/preinst
  postinstall: ../deb/postinst
  preremove: ../deb/prerm
  postremove: ../deb/postrm
