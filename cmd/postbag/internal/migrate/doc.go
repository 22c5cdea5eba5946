// Package migrate turns the configuration files of ActiveMQ, of an EJB container
// and of Hitachi's Reliable Messaging into postbag.yaml and a report.
//
// Every file becomes a tree of nodes. The importers give verdicts to the nodes
// that they know, and the report is a walk of the trees, so it can neither miss
// a setting nor list one twice.
//
// # What is read
//
// The content tells the kind of a file. Each may have up to 1 MiB. Files that one refers to, as by <import>, are not
// followed: name them too.
//
// Text is UTF-8, unless a byte-order mark or an XML declaration says otherwise. --encoding names another encoding for
// the files that have neither.
//
// ${name} and ${name:default} are filled from the .properties files, never from the environment. Unless they define it,
// ${activemq.data} is ./data, and ${activemq.base} the working directory.
//
// A value is unresolved if its placeholder is undefined, if it has a #{} expression, or if the placeholder's name ends
// like a secret's (password, secret, token). It never becomes a default. The YAML has a placeholder in its place, and
// the broker does not start until you write the value there, or import again with the .properties file that defines it.
// Only a password, link.secret and ha.dsn are taken from the environment.
//
// The data source may be inline, or a bean in any of the files: DBCP, HikariCP, c3p0, the driver's own PG*DataSource,
// or another with the same property names. The importer reads <property>, p: attributes and the properties that a pool
// passes to the driver. It follows a HikariConfig, a targetDataSource and a parent.
//
// A composite destination is imported whole or not at all. It is left out, as a point to act on, if it overlaps
// another, leads back to itself, or has an XPath selector, a target that takes no sends, more than 64 targets, or both
// a wildcard and forwardOnly="false".
package migrate
