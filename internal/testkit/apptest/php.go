package apptest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/plateau/internal/testkit/testenv"
)

// PHPPrograms are the names that php-fpm goes by.
var PHPPrograms = []string{"php-fpm", "php-fpm8.4", "php-fpm8.3", "php-fpm8.2", "/usr/sbin/php-fpm8.4", "/usr/sbin/php-fpm8.3", "/usr/sbin/php-fpm8.2"}

// A Pool describes a pool of php-fpm.
type Pool struct {
	// Files are the site's, by their paths under its root.
	Files   map[string]string
	Workers int
	// Address makes it listen there by TCP, and not on a socket file.
	Address string
}

// The pool runs a file of any name, so that only the gateway keeps an upload from running.
const poolConfig = `[global]
error_log = %q
[test]
listen = %q
pm = static
pm.max_children = %d
security.limit_extensions =
php_admin_value[log_errors] = 1
php_admin_value[display_errors] = 0
`

// PHP is StartPHP for a test.
func PHP(tb testing.TB, pool Pool) *Server {
	tb.Helper()
	s, err := StartPHP(testenv.Program(tb, PHPPrograms...), pool)
	return forTest(tb, s, err)
}

// StartPHP runs php-fpm with no php.ini. The site's root is the server's Dir.
func StartPHP(program string, pool Pool) (*Server, error) {
	s, err := newServer(pool.Files)
	if err != nil {
		return nil, err
	}
	network, address := "unix", filepath.Join(s.scratch, "socket")
	if s.URL = "fastcgi+unix:" + address; pool.Address != "" {
		network, address = "tcp", pool.Address
		s.URL = "fastcgi://" + address
	}
	config := filepath.Join(s.scratch, "pool.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, poolConfig, filepath.Join(s.scratch, "log"), address, pool.Workers), 0o600); err != nil {
		s.Stop()
		return nil, err
	}
	return s, s.start(exec.Command(program, "--no-php-ini", "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", config), network, address)
}
