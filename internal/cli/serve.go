package cli

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"example.com/plateau/internal/config"
	"example.com/plateau/internal/gateway/daemon"
)

type serveFlags struct {
	config.Flags
	file               string
	logFormat, pidFile string
	overload           string
	watch              bool
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve (--config FILE | (--listen ADDR | --domain NAME) [--to URL] [--files DIR])",
		Short: "Run the gateway",
		Long: `Run the gateway.

With --domain it serves HTTPS on port 443, and redirects to that from port 80.
Certificates come from Let's Encrypt, or the authority of --acme-directory, whose
terms of service you thereby accept.

SIGUSR1 reopens the access log's file.
SIGHUP reloads the config file; if that is wrong, the old one keeps serving.
SIGUSR2 hands the listeners to the binary that is now at this one's path.
SIGTERM and Ctrl-C let requests finish first; a second one stops at once.`,
		Example: `  plateau serve --listen 127.0.0.1:8080 --to http://127.0.0.1:9000
  plateau serve --domain example.com --to http://127.0.0.1:9000
  plateau serve --listen 127.0.0.1:8080 --files dist --fallback /index.html
  plateau serve --config plateau.yaml`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, flags) },
	}
	cmd.Flags().StringVarP(&flags.file, "config", "c", "", "read the config from `FILE`")
	cmd.Flags().StringVar(&flags.Listen, "listen", "", "accept clients on `ADDR`, such as :8080 (default :443 with --domain)")
	cmd.Flags().StringVar(&flags.To, "to", "", "forward every request to `URL`")
	cmd.Flags().StringVar(&flags.Files, "files", "", "serve the files in `DIR`; with --to, forward only what it lacks")
	cmd.Flags().StringVar(&flags.Fallback, "fallback", "", "with --files, answer with the page at `PATH` for what is not found, as a single-page app needs")
	cmd.Flags().Var(listOf(&flags.Domains, "names", func(name string) (string, error) { return name, nil }), "domain", "serve HTTPS for these `NAMES`, separated by commas or repeated")
	cmd.Flags().StringVar(&flags.ListenHTTP, "listen-http", "", "with --domain, redirect to HTTPS from `ADDR`, or off (default :80)")
	cmd.Flags().StringVar(&flags.ACME.Email, "acme-email", "", "give the certificate authority this contact `ADDRESS`")
	cmd.Flags().StringVar(&flags.ACME.Directory, "acme-directory", "", "get certificates from the authority at `URL` (default Let's Encrypt)")
	cmd.Flags().StringArrayVar(&flags.ACME.CA, "acme-ca", nil, "verify the --acme-directory with the roots in `FILE`")
	cmd.Flags().StringVar(&flags.ACME.Storage, "acme-storage", "", "keep the account and the certificates in `DIR`")
	cmd.Flags().StringVar(&flags.Admin, "admin", "", "serve metrics, health, status and profiles on `ADDR`")
	cmd.Flags().StringVar(&flags.overload, "overload", "", "set every upstream's overload protection to `MODE`: enforce, observe or off")
	cmd.Flags().StringVar(&flags.logFormat, "log-format", "text", "the log's `FORMAT`: text or json")
	cmd.Flags().BoolVar(&flags.watch, "watch", false, "reload whenever the config file changes")
	cmd.Flags().StringVar(&flags.pidFile, "pid-file", "", "keep the id of the process in charge, which an upgrade changes, in `FILE`")
	return cmd
}

func (f serveFlags) load() (*config.Config, error) {
	cfg, err := f.read()
	if err != nil || f.overload == "" {
		return cfg, err
	}
	mode, err := config.ParseMode(f.overload)
	if err != nil {
		return nil, fmt.Errorf("--overload %q %w", f.overload, err)
	}
	for _, u := range cfg.Upstreams {
		u.Overload.Mode = mode
	}
	return cfg, nil
}

func (f serveFlags) read() (*config.Config, error) {
	hasDomain := len(f.Domains) > 0
	forDomain := f.ListenHTTP+f.ACME.Email+f.ACME.Directory+f.ACME.Storage != "" || len(f.ACME.CA) > 0
	switch {
	case f.file != "" && f.Listen+f.To+f.Admin != "":
		return nil, errors.New("--config takes the place of --listen, --to and --admin; give one or the other")
	case f.file != "" && (hasDomain || forDomain):
		return nil, errors.New("--config takes the place of --domain and its flags; give a listener tls: {acme: true} there")
	case f.file != "" && f.Files+f.Fallback != "":
		return nil, errors.New("--config takes the place of --files and --fallback; give a route files there")
	case f.Fallback != "" && f.Files == "":
		return nil, errors.New("--fallback needs --files DIR")
	case f.Fallback != "" && f.To != "":
		return nil, errors.New("--fallback would also answer the GETs that are meant for --to; use a config file, with a route for each")
	case forDomain && !hasDomain:
		return nil, errors.New("--listen-http and the --acme flags need --domain NAME")
	case f.file != "":
		return config.Load(f.file)
	case hasDomain && f.To+f.Files == "":
		return nil, errors.New("--domain needs something to serve; add --to URL or --files DIR")
	case !hasDomain && (f.Listen == "" || f.To+f.Files == ""):
		return nil, errors.New("serve needs --config FILE, or both --listen ADDR and --to URL, or --domain NAME and --to URL; --files DIR can stand for --to")
	}
	return config.FromFlags(f.Flags)
}

func serve(cmd *cobra.Command, flags serveFlags) error {
	var log *slog.Logger
	switch flags.logFormat {
	case "text":
		log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	case "json":
		log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), nil))
	default:
		return usageErrorf("--log-format is %q; it must be text or json", flags.logFormat)
	}
	if flags.watch && flags.file == "" {
		return usageErrorf("--watch follows a config file; give one with --config")
	}
	err := daemon.Run(daemon.Options{
		Load: flags.load, File: flags.file, Watch: flags.watch, PIDFile: flags.pidFile,
		Log: log, Stdout: cmd.OutOrStdout(),
	})
	if _, wrong := errors.AsType[daemon.ConfigError](err); wrong {
		return usageErrorf("%w", err)
	}
	return err
}
