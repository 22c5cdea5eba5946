package migrate

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"
)

// The names of each setting, as findAll takes them.
var (
	userSetting     = []string{"user", "username"}
	serverSetting   = []string{"serverName", "serverNames"}
	portSetting     = []string{"portNumber", "portNumbers"}
	databaseSetting = []string{"databaseName"}
	sslSetting      = []string{"ssl"}
	schemaSetting   = []string{"defaultSchema", "schema"}
)

// dsnParameters are the only parameters that are copied. pgx sends one that it
// does not know to PostgreSQL, which then refuses the connection.
var dsnParameters = []struct {
	jdbc, pgx string
	choices   []string
}{
	{"sslmode", "sslmode", []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}},
	{"channelBinding", "channel_binding", []string{"disable", "prefer", "require"}},
	{"sslrootcert", "sslrootcert", nil},
	{"currentSchema", "search_path", nil},
	{"ApplicationName", "application_name", nil},
	{"options", "options", nil},
}

// neededToConnect says what to do about the settings that are not copied, and that a connection may depend on.
var neededToConnect = byName(map[string]string{
	"sslcert sslkey sslpassword":     "Java's key formats are not read: export the client's certificate and key as PEM files, and add sslcert and sslkey to ha.dsn",
	"sslfactory sslhostnameverifier": "no Java class checks the server: give ha.dsn an sslrootcert, or sslmode=require for a certificate that was not checked",
	"socketFactory authenticationPluginClassName gssEncMode kerberosServerName jaasApplicationName requireAuth service": "it is not imported: " +
		"check that ha.dsn reaches the database and logs in as it should",
	"connectionInitSql connectionInitSqls initSQL": "no SQL is run for a new connection: put a search_path or role that it sets in ha.dsn",
})

var strayPassword = regexp.MustCompile(`(?i)(password|pwd)\s*=`)

// isReadable reports whether every value that the DSN needs is known.
func (d *dataSource) isReadable() bool {
	needed := []*node{d.find(userSetting...), d.find(sslSetting...), d.find(schemaSetting...)}
	if d.url == nil {
		needed = append(needed, d.find(serverSetting...), d.find(portSetting...), d.find(databaseSetting...))
	}
	for _, p := range dsnParameters {
		needed = append(needed, d.find(p.jdbc))
	}
	readable := true
	for _, n := range needed {
		if n != nil && (!isKnown(n) || !isFitToCopy(n, n.value)) {
			readable = false
		}
	}
	return readable
}

// isFitToCopy catches a password that a wrong separator has left in another value.
func isFitToCopy(n *node, value string) bool {
	switch {
	case strayPassword.MatchString(value):
		n.breaks("it may hold a password, so it is not copied")
	case strings.ContainsFunc(value, unicode.IsControl):
		n.invalid("it has a control character")
	default:
		return true
	}
	return false
}

// postgresDSN leaves the password to PGPASSWORD, which pgx reads, and where it needs no escaping.
func (im *importer) postgresDSN(d *dataSource) string {
	if d.url == nil {
		d.readServers()
	} else {
		d.url.changed("ha.dsn, in PostgreSQL's own syntax")
		for _, names := range [][]string{serverSetting, portSetting, databaseSetting} {
			d.find(names...).breaks("the bean has a URL too, which ha.dsn follows: check that it names the right database")
		}
	}
	dsn := url.URL{Scheme: "postgres", Host: strings.Join(d.hosts, ",")}
	if d.database != "" {
		dsn.Path = "/" + d.database
	}
	if user := d.take(userSetting, "the user"); user != "" {
		dsn.User = url.User(user)
	}
	// PostgreSQL does not read + as a space.
	dsn.RawQuery = strings.ReplaceAll(d.parameters().Encode(), "+", "%20")
	im.reportConnectionNeeds(d)
	return dsn.String()
}

// reportConnectionNeeds says what a connection needs besides the DSN.
func (im *importer) reportConnectionNeeds(d *dataSource) {
	for _, n := range d.findAll("password") {
		if n.value != "" || n.isUnresolved() {
			n.changed("the password is not copied: the broker takes it from PGPASSWORD")
			im.act(n, "Set PGPASSWORD to the database user's password, without any escaping, for postbag init and on every node.")
		}
	}
	if n := d.find("sslrootcert"); n != nil && n.value != "" {
		im.act(n, "Put the sslrootcert file of ha.dsn on every node, in PEM: the broker does not start until it can read it.")
	}
	for _, n := range d.settings {
		if advice := neededToConnect[fold(strings.TrimSuffix(n.name, "-ref"))]; advice != "" {
			n.breaks("%s", advice)
		}
	}
}

// take returns the value of a setting that becomes a part of the DSN, or "".
func (d *dataSource) take(names []string, part string) string {
	n := d.find(names...)
	n.mapped("%s in ha.dsn", part)
	value, _ := n.text()
	return value
}

func (d *dataSource) readServers() {
	d.database = d.take(databaseSetting, "the database")
	servers := strings.Split(d.take(serverSetting, "the host"), ",")
	ports := make([]string, len(servers))
	if written := d.take(portSetting, "the port"); written != "" {
		ports = strings.Split(written, ",")
	}
	if len(ports) != len(servers) {
		d.beans[0].invalid("it has %s for %s", english.Plural(len(ports), "port", ""), english.Plural(len(servers), "server", ""))
		return
	}
	for i, server := range servers {
		if err := d.addHost(server, ports[i]); err != nil {
			d.beans[0].invalid("%v", err)
		}
	}
}

func (d *dataSource) parameters() url.Values {
	query := url.Values{}
	for _, p := range dsnParameters {
		value := d.take([]string{p.jdbc}, p.pgx)
		if value != "" && p.choices != nil {
			value, _ = d.find(p.jdbc).oneOf(p.choices...)
		}
		if value != "" {
			query.Set(p.pgx, value)
		}
	}
	// A pool sets its schema after the driver has connected, and as one exact name.
	if schema := d.take(schemaSetting, "search_path"); schema != "" {
		d.find("currentSchema").unsupported("the pool's schema takes its place")
		query.Set("search_path", `"`+strings.ReplaceAll(schema, `"`, `""`)+`"`)
	}
	d.find("targetServerType").changed("the broker always chooses the host that accepts writes")
	ssl := d.find(sslSetting...)
	value, given := ssl.text()
	switch {
	case !given:
	case query.Has("sslmode"):
		ssl.changed("sslmode decides, as it does in the JDBC driver")
	case value == "" || strings.EqualFold(value, "true"):
		// To pgx, ssl=true would mean TLS without a check of the certificate.
		ssl.mapped("sslmode=verify-full in ha.dsn")
		query.Set("sslmode", "verify-full")
	default:
		ssl.mapped("no sslmode in ha.dsn, so TLS is used if the server offers it")
	}
	return query
}
