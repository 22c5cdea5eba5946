package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/postbag/postbag/adapter"
)

// jdbcStore is a broker with one store, followed by Spring's beans.
func jdbcStore(store, beans string) input {
	return input{"activemq.xml", `<beans><broker dataDirectory="/var/mq"><persistenceAdapter>` + store + "</persistenceAdapter></broker>" + beans + "</beans>"}
}

func withBeans(beans string) input {
	return jdbcStore(`<jdbcPersistenceAdapter dataSource="#ds"/>`, beans)
}

// springBean takes its properties as name=value.
func springBean(id, class string, properties ...string) string {
	text := fmt.Sprintf(`<bean id="%s" class="%s">`, id, class)
	for _, p := range properties {
		name, value, _ := strings.Cut(p, "=")
		text += fmt.Sprintf(`<property name="%s" value="%s"/>`, name, strings.ReplaceAll(value, "&", "&amp;"))
	}
	return text + "</bean>"
}

func dbcp(url string, properties ...string) input {
	return withBeans(springBean("ds", "org.apache.commons.dbcp2.BasicDataSource", append(properties, "url="+url)...))
}

func wantNoSecret(t *testing.T, result Result) {
	t.Helper()
	object, err := json.Marshal(result.Report)
	if err != nil {
		t.Fatal(err)
	}
	if all := string(result.YAML) + string(object); strings.Contains(all, "hush") {
		t.Errorf("a secret is in:\n%s", all)
	}
}

func TestPostgresSample(t *testing.T) {
	result := mustImport(t, samples(t, "postgres.xml")...)
	wantYAML(t, result, `
name: tokyo-1
max_delivery_num: 7
ha:
  mode: database
  dsn: postgres://shop@db1.example:5432,db2.example:5433/mq?sslmode=verify-full
  lease: 8s`)
	wantNoSecret(t, result)
	mustAct, harmless := sections(t, result)
	for _, want := range []string{"the same name", "postbag init", "postbag import messages", "Set PGPASSWORD", "PostgreSQL 13"} {
		if !strings.Contains(mustAct, want) {
			t.Errorf("no %q in:\n%s", want, mustAct)
		}
	}
	if strings.Contains(mustAct, "volume") || !strings.Contains(harmless, "unsupported p:url?prepareThreshold") {
		t.Errorf("the report is:\n%s", printed(t, result))
	}
}

func TestDataSourcesBecomeADSN(t *testing.T) {
	const (
		url      = "jdbc:postgresql://db/mq"
		plain    = "postgres://db:5432/mq"
		withUser = "postgres://shop@db:5432/mq"
		hikari   = `<bean id="ds" class="com.zaxxer.hikari.HikariDataSource">`
		simple   = "org.postgresql.ds.PGSimpleDataSource"
	)
	config := springBean("config", "com.zaxxer.hikari.HikariConfig", "jdbcUrl="+url, "username=shop", "password=hush")
	driverProperties := func(content string) input {
		return withBeans(hikari + `<property name="dataSourceClassName" value="` + simple + `"/><property name="dataSourceProperties">` + content + "</property></bean>")
	}
	for _, c := range []struct {
		name         string
		in           input
		properties   string
		dsn, mustAct string
	}{
		{name: "DBCP", in: dbcp(url, "username=shop", "password=hush"), dsn: withUser, mustAct: "Set PGPASSWORD"},
		{name: "c3p0", in: withBeans(springBean("ds", "com.mchange.v2.c3p0.ComboPooledDataSource", "jdbcUrl="+url, "user=shop")), dsn: withUser},
		{name: "a nested HikariConfig", in: withBeans(hikari + "<constructor-arg>" + config + "</constructor-arg></bean>"), dsn: withUser},
		{name: "a HikariConfig by reference", in: withBeans(hikari + `<constructor-arg ref="config"/></bean>` + config), dsn: withUser},
		{name: "a HikariConfig by c:", in: withBeans(`<bean id="ds" c:_0-ref="config"/>` + config), dsn: withUser},
		{name: "a proxy", in: withBeans(`<bean name="other,ds" p:targetDataSource-ref="config"/>` + config), dsn: withUser},
		{name: "a parent", in: withBeans(`<bean id="ds" parent="config" p:username="own"/>` + config), dsn: "postgres://own@db:5432/mq"},
		{name: "props", in: driverProperties(`<props><prop key="serverName">db</prop><prop key="databaseName">mq</prop><prop key="password">hush</prop></props>`), dsn: plain, mustAct: "Set PGPASSWORD"},
		{name: "a map", in: driverProperties(`<map><entry key="url" value="` + url + `"/><entry key="user" value="shop"/></map>`), dsn: withUser},
		{name: "lines of properties", in: driverProperties("<value>serverName=db\n databaseName = mq</value>"), dsn: plain},
		{name: "indexed properties", in: withBeans(springBean("ds", "pool", "dataSourceClassName="+simple, "dataSourceProperties[serverName]=db")), dsn: "postgres://db:5432"},
		{name: "a URL and a databaseName", in: withBeans(springBean("ds", simple, "url="+url, "databaseName=other")), dsn: plain, mustAct: "bean@databaseName"},
		{name: "connectionProperties", in: dbcp(url, "connectionProperties=sslmode=require;password=hush;"), dsn: plain + "?sslmode=require"},
		{name: "port 0", in: withBeans(springBean("ds", "org.postgresql.ds.PGPoolingDataSource", "serverName=db", "portNumber=0", "databaseName=mq", "user=shop")), dsn: withUser},
		{name: "the driver's defaults", in: withBeans(springBean("ds", simple)), dsn: "postgres://localhost:5432"},
		{
			name: "lists of servers",
			in:   withBeans(`<bean id="ds" class="` + simple + `" p:portNumbers="1,2"><property name="serverNames"><list><value>a</value><value>::1</value></list></property></bean>`),
			dsn:  "postgres://a:1,[::1]:2",
		},
		{name: "inline", in: jdbcStore(`<jdbcPersistenceAdapter><dataSource>`+config+`</dataSource></jdbcPersistenceAdapter>`, ""), dsn: withUser},
		{name: "an inline reference", in: jdbcStore(`<jdbcPersistenceAdapter><dataSource><ref bean="config"/></dataSource></jdbcPersistenceAdapter>`, config), dsn: withUser},
		{name: "journaledJDBC", in: jdbcStore(`<journaledJDBC dataSource="#config" dataDirectory="d"/>`, config), dsn: withUser},
		{
			name: "a journal's factory",
			in:   input{"a.xml", `<beans><broker><persistenceFactory><journalPersistenceAdapterFactory dataSource="#config"/></persistenceFactory></broker>` + config + "</beans>"},
			dsn:  withUser,
		},
		{name: "placeholders", in: dbcp("jdbc:postgresql://${h}/${d:mq}", "username=${u}", "password=${p}"), properties: "h=db\nu=shop\np=hush", dsn: withUser},
		{name: "an unresolved password", in: dbcp(url + "?password=${PASS}&user=shop"), dsn: withUser, mustAct: "Set PGPASSWORD"},
		{name: "a withheld password", in: dbcp(url + "?password=${db.password:hush}"), dsn: plain, mustAct: "Set PGPASSWORD"},
		{name: "hosts", in: dbcp("jdbc:postgresql://[2001:db8::1]:5433,b,[::1]/mq"), dsn: "postgres://[2001:db8::1]:5433,b:5432,[::1]:5432/mq"},
		{name: "no host", in: dbcp("jdbc:postgresql:mq"), dsn: "postgres://localhost:5432/mq"},
		{name: "the URL's user comes first", in: dbcp(url+"?user=shop&password=hush%26", "username=other"), dsn: withUser},
		{name: "the last of a repeated parameter", in: dbcp(url + "?user=other&user=shop"), dsn: withUser},
		{name: "what the driver ignores", in: dbcp(url + "?username=other&schema=other"), dsn: plain},
		{name: "a bare ssl", in: dbcp(url + "?ssl"), dsn: plain + "?sslmode=verify-full"},
		{name: "ssl off", in: dbcp(url + "?ssl=false"), dsn: plain},
		{name: "sslmode over ssl", in: dbcp(url + "?sslmode=REQUIRE&ssl=true"), dsn: plain + "?sslmode=require"},
		{name: "a pool's schema", in: dbcp(url+"?currentSchema=a", "defaultSchema=Mq"), dsn: plain + "?search_path=%22Mq%22"},
		{name: "JDBC's own", in: dbcp(url + "?targetServerType=master&loadBalanceHosts=true&socketTimeout=5&tcpKeepAlive=true"), dsn: plain},
		{name: "a TLS factory", in: dbcp(url + "?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory"), dsn: plain + "?sslmode=verify-full", mustAct: "url?sslfactory"},
		{name: "a client certificate", in: dbcp(url + "?sslcert=a.crt&sslkey=a.pk8&sslpassword=hush"), dsn: plain, mustAct: "PEM"},
		{name: "SQL for each connection", in: dbcp(url, "connectionInitSqls=SET ROLE hush"), dsn: plain, mustAct: "connectionInitSqls"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := mustImport(t, c.in, input{"a.properties", cmp.Or(c.properties, "a=1")})
			config := load(t, result)
			if config.HA.Mode != adapter.Database || config.HA.DSN != c.dsn || config.DataDir != "" {
				t.Errorf("want the DSN %s and no data, in:\n%s", c.dsn, result.YAML)
			}
			if mustAct, _ := sections(t, result); !strings.Contains(mustAct, c.mustAct) || strings.Contains(mustAct, "HA_DSN") {
				t.Errorf("the user must act on:\n%s", mustAct)
			}
			wantNoSecret(t, result)
		})
	}
}

func TestPgxReadsWhatJDBCRead(t *testing.T) {
	const password = `hush:/@%& "'`
	t.Setenv("PGPASSWORD", password)
	in := dbcp("jdbc:postgresql://[fe80::1%eth0]/m%2Fq+1?currentSchema=a,b&ApplicationName=my+mq%2B&options=-c%20lock_timeout=5s", "username=a@b:c/d %e?")
	got, err := pgconn.ParseConfig(load(t, mustImport(t, in)).HA.DSN)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]string{
		{got.Host, "fe80::1%eth0"}, {got.Database, "m/q 1"}, {got.User, "a@b:c/d %e?"}, {got.Password, password},
		{got.RuntimeParams["search_path"], "a,b"}, {got.RuntimeParams["application_name"], "my mq+"}, {got.RuntimeParams["options"], "-c lock_timeout=5s"},
	} {
		if c[0] != c[1] {
			t.Errorf("pgx read %q, want %q", c[0], c[1])
		}
	}
}

func TestARootCertificateIsKept(t *testing.T) {
	result, err := tryImport(t, Encoding{}, dbcp("jdbc:postgresql://db/mq?sslmode=verify-ca&sslrootcert=/etc/ca.pem"))
	if err != nil {
		t.Fatal(err)
	}
	config, err := tryLoad(t, result)
	if err != nil || config.HA.DSN != "postgres://db:5432/mq?sslmode=verify-ca&sslrootcert=%2Fetc%2Fca.pem" {
		t.Errorf("got the error %v, for:\n%s", err, result.YAML)
	}
	if mustAct, _ := sections(t, result); !strings.Contains(mustAct, "on every node") {
		t.Errorf("the user must act on only:\n%s", mustAct)
	}
}

func TestAnUnknownDatabaseKeepsTheBrokerFromStarting(t *testing.T) {
	const url = "jdbc:postgresql://db/mq"
	for _, c := range []struct {
		name    string
		in      input
		mustAct string
	}{
		{"MySQL", dbcp("jdbc:mysql://db/mq?password=hush", "password=hush"), "the database is mysql"},
		{"MySQL at an unresolved host", dbcp("jdbc:mysql://${h}/mq"), "the database is mysql"},
		{"Oracle", dbcp("jdbc:oracle:thin:shop/hush@db:1521:mq"), "the database is oracle"},
		{"Derby", withBeans(springBean("ds", "org.apache.derby.jdbc.EmbeddedDataSource", "databaseName=mq")), "neither a JDBC URL nor"},
		{"no data source", jdbcStore("<jdbcPersistenceAdapter/>", ""), "embedded Derby"},
		{"JNDI", withBeans(`<jee:jndi-lookup id="ds" jndi-name="jdbc/mq"/>`), "neither a JDBC URL nor"},
		{"no such bean", withBeans(""), "not exactly one bean"},
		{"two such beans", withBeans(springBean("ds", "a", "url="+url) + springBean("ds", "b", "url="+url+"2")), "not exactly one bean"},
		{"a circle", withBeans(`<bean id="ds" parent="ds"/>`), "too many"},
		{"an unresolved reference", jdbcStore(`<jdbcPersistenceAdapter dataSource="#${a}"/>`, ""), "${a} is not defined"},
		{"an unresolved URL", dbcp("${a}"), "${a} is not defined"},
		{"an unresolved host", dbcp("jdbc:postgresql://${a}/mq?password=hush"), "${a} is not defined"},
		{"unresolved parameters", dbcp(url + "?${a}"), "${a} is not defined"},
		{"an unresolved sslmode", dbcp(url + "?sslmode=${a}"), "${a} is not defined"},
		{"an unresolved user", dbcp(url, "username=#{env.user}"), "expressions are not evaluated"},
		{"an unresolved server", withBeans(springBean("ds", "org.postgresql.ds.PGSimpleDataSource", "serverName=${a}")), "${a} is not defined"},
		{"unresolved properties", dbcp(url, "connectionProperties=${a}"), "${a} is not defined"},
		{"properties elsewhere", withBeans(`<bean id="ds" p:url="` + url + `" p:properties-ref="p"/>`), "not followed"},
		{"a user elsewhere", withBeans(`<bean id="ds" p:url="` + url + `" p:username-ref="u"/>`), "not followed"},
		{"an encrypted URL", dbcp("ENC(hush)"), "encrypted"},
		{"an encrypted user", dbcp(url, "username=ENC(hush)"), "encrypted"},
		{"a password in the database's name", dbcp(url + ";password=hush"), "may hold a password"},
		{"a password in the user's name", dbcp(url + "?user=a;password=hush"), "may hold a password"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := mustImport(t, c.in)
			wantYAML(t, result, "max_delivery_num: 7\nha:\n  mode: database\n  dsn: ${HA_DSN}")
			wantNoSecret(t, result)
			if mustAct, _ := sections(t, result); !strings.Contains(mustAct, c.mustAct) || !strings.Contains(mustAct, "Set HA_DSN") {
				t.Errorf("the user must act on only:\n%s", mustAct)
			}
		})
	}
}

func TestABadDataSourceFailsWithoutItsPassword(t *testing.T) {
	for want, in := range map[string]input{
		"a port is not a number":     dbcp("jdbc:postgresql://db:hush/mq"),
		"a login before the host":    dbcp("jdbc:postgresql://shop:1/hush@db/mq"),
		"a host's name is malformed": dbcp("jdbc:postgresql://d b/mq?password=hush"),
		"is not name=value":          dbcp("jdbc:postgresql://db/mq?password=a&hush"),
		"a control character":        dbcp("jdbc:postgresql://db/mq?user=a%00"),
		"sslmode: expected one of":   dbcp("jdbc:postgresql://db/mq?sslmode=on"),
		"2 ports for 1 server":       withBeans(springBean("ds", "org.postgresql.ds.PGSimpleDataSource", "portNumbers=1,2")),
	} {
		t.Run(want, func(t *testing.T) {
			_, err := tryImport(t, Encoding{}, in)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
				t.Errorf("got the error %v", err)
			}
		})
	}
}

func TestJDBCLockersAndTables(t *testing.T) {
	source := springBean("ds", "pool", "url=jdbc:postgresql://db/mq")
	store := func(attributes, content, beans string) []input {
		return []input{jdbcStore(`<jdbcPersistenceAdapter dataSource="#ds" `+attributes+">"+content+"</jdbcPersistenceAdapter>", source+beans)}
	}
	const lease = `<locker><lease-database-locker lockAcquireSleepInterval="500"/></locker>`
	database := []string{"mode: database dsn: postgres://db:5432/mq"}
	checkMappings(t, []mapping{
		{name: "a short lease", inputs: store("", lease, ""), yaml: []string{"lease: 1s"}},
		{name: "a locker by reference", inputs: store(`locker="#l"`, "", springBean("l", "a.LeaseDatabaseLocker", "lockAcquireSleepInterval=3000")), yaml: []string{"lease: 3s"}},
		{name: "a row lock", inputs: store("", `<locker><database-locker lockAcquireSleepInterval="9000"/></locker>`, ""), yaml: database, notYAML: []string{"lease"}},
		{name: "a file lock", inputs: store("", `<locker><shared-file-locker directory="d"/></locker>`, ""), yaml: database, notYAML: []string{"data:"}},
		{name: "no lock", inputs: store(`useLock="false"`, lease, ""), yaml: database, notYAML: []string{"lease"}, report: []string{"always holds a lease"}},
		{name: "no lock, by its older name", inputs: store(`useDatabaseLock="false"`, "", ""), yaml: database, report: []string{"always holds a lease"}},
		{
			name:   "a database for the lock",
			inputs: store(`lockDataSource="#locks"`, "", springBean("locks", "pool", "url=jdbc:postgresql://other/locks")),
			yaml:   database,
			report: []string{"@lockDataSource: the lease is in the same database"},
		},
		{
			name:   "tables",
			inputs: store(`createTablesOnStartup="true"`, `<statements><statements tablePrefix="A_"/></statements>`, ""),
			report: []string{"@createTablesOnStartup: only postbag init", "@tablePrefix: the tables are named postbag_store*"},
		},
		{
			name:   "two databases",
			inputs: append(store("", "", ""), input{"b.xml", dbcp("jdbc:postgresql://other/mq").text}),
			yaml:   []string{"dsn: ${HA_DSN}"},
			report: []string{"conflict: ha.dsn"},
		},
		{
			name:   "a bean in another file",
			inputs: []input{withBeans(""), {"b.xml", "<beans>" + source + "</beans>"}},
			yaml:   database,
		},
	})
}
