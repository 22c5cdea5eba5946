package migrate

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// maxDataSourceBeans ends a circle of references.
	maxDataSourceBeans = 8
	onlyPostgreSQL     = "Postbag keeps messages in no database but PostgreSQL"
)

var (
	jdbcSubprotocol = regexp.MustCompile(`^jdbc:(\w{1,32}):`)
	// indexedProperty is Spring's way to set one entry, as in dataSourceProperties[serverName].
	indexedProperty = regexp.MustCompile(`^\w*[pP]roperties\['?(\w+)'?\]$`)
)

// dataSource is a bean of Spring's, together with the beans that it wraps or inherits from.
// It goes by the names of settings, which the pools share, and not by their classes.
type dataSource struct {
	beans []*node
	// settings are in the order of precedence.
	settings []*node
	// url is nil for one of the driver's own data sources, which have serverName instead.
	url      *node
	hosts    []string
	database string
}

// importDataSource returns a store's DSN, without the password. If there is none that
// is certain, it returns "", and the setting that is in the way must be acted on.
func (im *importer) importDataSource(all, store *node) string {
	link := store.link("dataSource")
	if link == nil {
		im.act(store, "The JDBC store has no dataSource, so ActiveMQ used an embedded Derby. %s.", onlyPostgreSQL)
		return ""
	}
	var d dataSource
	dsn := ""
	rest := "ha.dsn is not imported: put what the connection needs in HA_DSN"
	if d.collect(all, link) && d.locate() && d.isReadable() {
		dsn = im.postgresDSN(&d)
		rest = "it is for Java's pool or driver, and stays out of ha.dsn"
	}
	for _, bean := range d.beans {
		dropRest(bean, rest)
	}
	return dsn
}

// collect reads the bean behind a link, and then those behind its own links.
func (d *dataSource) collect(all, link *node) bool {
	if link.kind == attribute && !isKnown(link) {
		return false
	}
	bean := follow(all, link)
	if bean == nil {
		link.breaks("there is not exactly one bean for it: give the file that defines the bean too")
		return false
	}
	if len(d.beans) == maxDataSourceBeans {
		link.breaks("the data source refers to itself, or to too many other beans")
		return false
	}
	link.changed("the bean at %s is read for ha.dsn", bean.place())
	d.beans = append(d.beans, bean)
	var links []*node
	for _, n := range bean.children {
		switch {
		case n.isAny("constructor-arg", "_0", "configuration", "targetDataSource", "dataSource", "parent"):
			links = append(links, n)
		case n.isAny("dataSourceProperties", "connectionProperties", "properties", "xaProperties", "driverProperties"):
			if !d.collectProperties(n) {
				return false
			}
		case n.kind != element:
			n.name = indexedProperty.ReplaceAllString(n.name, "$1")
			flattenValue(n)
			d.settings = append(d.settings, n)
		}
	}
	for _, inner := range links {
		if !d.collect(all, inner) {
			return false
		}
	}
	return true
}

// isAny is node.is, which also takes Spring's p:name-ref for name.
func (n *node) isAny(names ...string) bool {
	plain := node{name: strings.TrimSuffix(n.name, "-ref")}
	return plain.is(names...)
}

// collectProperties reads what a pool passes on to the driver.
func (d *dataSource) collectProperties(n *node) bool {
	if entries := n.child(element, "props", "map"); entries != nil {
		for _, entry := range entries.children {
			collapseEntry(entry)
			d.settings = append(d.settings, entry)
		}
		return true
	}
	flattenValue(n)
	if n.isUnresolved() && !strings.Contains(n.value, "=") {
		return isKnown(n)
	}
	written := strings.FieldsFunc(n.value, func(r rune) bool { return r == ';' || r == '\n' })
	return d.addParameters(n, written, func(value string) (string, error) { return value, nil })
}

// locate finds out whether the database is PostgreSQL, and reads its URL if there is one.
func (d *dataSource) locate() bool {
	d.url = d.find("url", "jdbcUrl")
	if d.url == nil {
		if slices.ContainsFunc(d.settings, namesPostgresDataSource) {
			return true
		}
		d.beans[0].breaks("it has neither a JDBC URL nor a data source class of PostgreSQL's driver, and %s", onlyPostgreSQL)
		return false
	}
	subprotocol := jdbcSubprotocol.FindStringSubmatch(d.url.value)
	switch {
	case subprotocol != nil && subprotocol[1] == "postgresql":
		return d.parseURL()
	case subprotocol != nil:
		d.url.breaks("the database is %s, and %s", subprotocol[1], onlyPostgreSQL)
	case isKnown(d.url):
		d.url.breaks("it does not start with jdbc:postgresql:, and %s", onlyPostgreSQL)
	}
	return false
}

func namesPostgresDataSource(n *node) bool {
	return n.is("class", "className", "dataSourceClassName", "xaDataSourceClassName") &&
		strings.HasPrefix(n.value, "org.postgresql.") && strings.HasSuffix(n.value, "DataSource")
}

// findAll takes the driver's name for a setting first, and then those of the pools.
// In a URL the driver knows only its own, in the right letter case.
func (d *dataSource) findAll(names ...string) (found []*node) {
	for _, n := range d.settings {
		if n.name == names[0] || (n.kind != option && n.isAny(names...)) {
			found = append(found, n)
		}
	}
	return found
}

// find returns the setting that takes effect, or nil.
func (d *dataSource) find(names ...string) *node {
	found := d.findAll(names...)
	if len(found) == 0 {
		return nil
	}
	for _, n := range found[1:] {
		n.unsupported("the one at %s takes its place", found[0].place())
	}
	return found[0]
}

// isKnown reports whether a value can be used. If not, the user must act on it.
func isKnown(n *node) bool {
	if !n.usable() {
		n.needsAction()
		return false
	}
	if strings.HasPrefix(n.value, "ENC(") {
		n.breaks("it is encrypted, and Jasypt's values are not decrypted")
		return false
	}
	return true
}
