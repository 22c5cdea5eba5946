//go:build unix

// Package pgtest runs PostgreSQL and PgBouncer on loopback, for tests.
package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shirou/gopsutil/v4/process"
)

// Password is in each DSN, so that a test can look for it in a log.
const Password = "pass-word"

const timeout = 3 * time.Minute

// DSN returns the superuser's connection string, for addresses between commas.
func DSN(addresses string) string {
	return "postgres://postbag:" + Password + "@" + addresses + "/postgres?sslmode=disable"
}

// Server is a process that ends with its test.
type Server struct {
	Address string
	// Dir is where its programs run. A database's files are in its directory "data".
	Dir string

	t         testing.TB
	arguments []string
	running   *exec.Cmd
	ended     chan struct{}
}

// Start creates a database, and serves it with settings such as "fsync=off".
func Start(t testing.TB, address string, settings ...string) *Server {
	t.Helper()
	s := newServer(t, address)
	s.Run("initdb", "-D", "data", "-U", "postbag", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
	s.servePostgres(settings)
	return s
}

func newServer(t testing.TB, address string) *Server {
	s := &Server{Address: address, t: t}
	var err error
	s.Dir, err = os.MkdirTemp("", "postgres")
	s.must(err)
	t.Cleanup(func() {
		s.end(syscall.SIGQUIT)
		if t.Failed() {
			log := s.Log()
			t.Logf("the log of the database at %s ends:\n%s", address, log[max(len(log)-4<<10, 0):])
		}
		s.must(os.RemoveAll(s.Dir))
	})
	return s
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Standby returns a read-only server that follows this one.
func (s *Server) Standby(address string, settings ...string) *Server {
	standby := newServer(s.t, address)
	standby.Run("pg_basebackup", "-D", "data", "-d", DSN(s.Address), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.servePostgres(settings)
	return standby
}

// Pooler returns a PgBouncer in transaction mode, whose clients take turns on so many connections.
func (s *Server) Pooler(address string, connections int) *Server {
	pooler := newServer(s.t, address)
	settings := fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s user=postbag
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = %d
`, s.port(), pooler.port(), connections)
	if version := pooler.Run("pgbouncer", "--version"); version >= "PgBouncer 1.21" { // earlier ones have no prepared statements anyway
		settings += "max_prepared_statements = 0\n"
	}
	s.must(os.WriteFile(filepath.Join(pooler.Dir, "pgbouncer.ini"), []byte(settings), 0o644))
	pooler.arguments = []string{"pgbouncer", "pgbouncer.ini"}
	pooler.Start()
	return pooler
}

func (s *Server) port() string {
	_, port, err := net.SplitHostPort(s.Address)
	s.must(err)
	return port
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	// Debian keeps the servers' programs off the PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + program)
	if len(found) == 0 {
		found, _ = filepath.Glob("/usr/sbin/" + program)
	}
	if len(found) > 0 {
		program = slices.Max(found)
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = s.Dir, &syscall.SysProcAttr{}
	s.Own(s.Dir)
	if os.Geteuid() == 0 { // they refuse to run as root
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

const nobody = 65534

// Own gives a file to the server's user.
func (s *Server) Own(path string) {
	if os.Geteuid() == 0 {
		s.must(os.Chown(path, nobody, nobody))
	}
}

// Tablespace creates one in a new directory.
func (s *Server) Tablespace(name, dir string) {
	s.must(os.Mkdir(dir, 0o700))
	s.Own(dir)
	// A test's directories are private, and the server's user must pass through them.
	for parent := filepath.Dir(dir); strings.HasPrefix(parent, os.TempDir()+"/"); parent = filepath.Dir(parent) {
		s.must(os.Chmod(parent, 0o711))
	}
	s.Column(fmt.Sprintf("CREATE TABLESPACE %s LOCATION '%s'", name, dir))
}

// Run runs a program in Dir, as the server's user, and returns its output.
func (s *Server) Run(program string, args ...string) string {
	s.t.Helper()
	output, err := s.command(program, args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

func (s *Server) servePostgres(settings []string) {
	s.arguments = []string{"postgres", "-D", "data", "-h", "127.0.0.1", "-p", s.port(), "-k", ""}
	// A server that is killed then leaves nothing in /dev/shm.
	for _, setting := range append([]string{"dynamic_shared_memory_type=mmap", "shared_buffers=32MB"}, settings...) {
		s.arguments = append(s.arguments, "-c", setting)
	}
	s.Start()
}

// Start runs a server that has ended, and waits until it answers.
func (s *Server) Start() {
	s.t.Helper()
	s.launch()
	for deadline := time.Now().Add(timeout); ; time.Sleep(10 * time.Millisecond) {
		conn, err := pgx.Connect(context.Background(), DSN(s.Address))
		if err == nil {
			s.must(conn.Close(context.Background()))
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s does not answer: %v", s.arguments[0], err)
		}
		select {
		case <-s.ended: // the last server's processes still had its memory
			s.launch()
		default:
		}
	}
}

func (s *Server) launch() {
	log, err := os.OpenFile(filepath.Join(s.Dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	s.must(err)
	defer log.Close()
	cmd, ended := s.command(s.arguments[0], s.arguments[1:]...), make(chan struct{})
	cmd.Stderr = log
	s.must(cmd.Start())
	s.running, s.ended = cmd, ended
	go func() {
		_ = cmd.Wait() // it is meant to end
		close(ended)
	}()
}

// Log returns what the server has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.Dir, "log")) // it may never have started
	return string(log)
}

// Stop ends the sessions, and shuts the server down cleanly.
func (s *Server) Stop() { s.end(syscall.SIGINT) }

// Kill is kill -9 for the server and the processes of its sessions.
func (s *Server) Kill() {
	s.must(s.running.Process.Signal(syscall.SIGSTOP)) // so that it starts no more
	children, _ := (&process.Process{Pid: int32(s.running.Process.Pid)}).Children()
	for _, child := range children {
		_ = child.Kill() // it may have ended
	}
	s.end(syscall.SIGKILL)
}

func (s *Server) end(signal syscall.Signal) {
	if s.running != nil {
		_ = s.running.Process.Signal(signal) // it may have ended
		<-s.ended
		s.running = nil
	}
}

// Column runs SQL as the superuser, and returns the first column of the last statement, as text.
func (s *Server) Column(sql string) (values []string) {
	s.t.Helper()
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, DSN(s.Address))
	s.must(err)
	defer conn.Close(ctx)
	results, err := conn.PgConn().Exec(ctx, sql).ReadAll()
	s.must(err)
	for _, row := range results[len(results)-1].Rows {
		values = append(values, string(row[0]))
	}
	return values
}

// Value is Column, with commas between the rows.
func (s *Server) Value(sql string) string {
	s.t.Helper()
	return strings.Join(s.Column(sql), ",")
}

// Set changes a setting for good, and waits until new sessions have it.
func (s *Server) Set(name, value string) {
	s.t.Helper()
	s.Column(fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value))
	s.Column("SELECT pg_reload_conf()")
	s.Await("SHOW "+name, value)
}

// Await waits until SQL gives a Value.
func (s *Server) Await(sql, want string) {
	s.t.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(10 * time.Millisecond) {
		got := s.Value(sql)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s gives %q, want %q", sql, got, want)
		}
	}
}
