# Installs /postbag.deb, and stands in for systemd. It changes the system, so only deploy_deb_test.go runs it.
unit=/usr/lib/systemd/system/postbag.service

quietly() { "$@" >/output 2>&1 || { cat /output; exit 1; }; }
setting() { sed -n "s/^$1=//p" $unit | head -n 1; }
# The ID is in the range that DynamicUser uses.
as_service="setpriv --reuid 61234 --regid 61234 --groups"

start() {
	install -d -o 61234 -g 61234 -m "$(setting StateDirectoryMode)" "/var/lib/$(setting StateDirectory)"
	rm -f /log
	mkfifo /log
	$as_service "$(setting SupplementaryGroups)" $(setting ExecStart) 2>/log &
	broker=$!
	sed '/msg=ready/q' /log >/output
	grep -q msg=ready /output || { cat /output; exit 1; }
}

stop() {
	kill $broker
	wait $broker
}

quietly dpkg --install /postbag.deb
echo "enabled units: $(find /etc/systemd -name postbag.service 2>/dev/null | wc -l)"
stat -c '%a %U:%G %n' /etc/postbag /etc/postbag/postbag.yaml
$as_service "$(setting SupplementaryGroups)" $(setting ExecReload)

start
echo "listens on:" $(ss -Hltn | awk '{print $4}')
quietly /usr/bin/postbag send orders 'one teapot'

echo 'max_delivery_num: 3' >>/etc/postbag/postbag.yaml
quietly dpkg --install /postbag.deb
echo "after an upgrade, the file ends with: $(tail -n 1 /etc/postbag/postbag.yaml)"
stop

quietly dpkg --purge postbag
echo "after a purge, there is:" $(ls -d /usr/bin/postbag $unit /etc/postbag /var/lib/postbag 2>/dev/null)

quietly dpkg --install /postbag.deb
start
echo "received: $(/usr/bin/postbag receive orders --wait 10s)"
stop
