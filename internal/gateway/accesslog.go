package gateway

import (
	"io"

	"example.com/plateau/internal/gateway/observe/logs"
)

type neverClosed struct{ io.Writer }

func (neverClosed) Close() error { return nil }

func (g *Gateway) openAccessLog(file string) (io.WriteCloser, error) {
	if file == "" {
		return neverClosed{g.stdout}, nil
	}
	return logs.OpenFile(file)
}

// ReopenLogs opens the access log's file anew, after it was moved away. Each line goes to
// one of the two files. After an error the old one stays in use.
func (g *Gateway) ReopenLogs() error {
	settings := g.Config().AccessLog
	if settings == nil || settings.File == "" {
		return nil
	}
	file, err := logs.OpenFile(settings.File)
	if err != nil {
		return err
	}
	g.changing.Lock()
	defer g.changing.Unlock()
	if now := g.Config().AccessLog; g.ctx.Err() != nil || now == nil || now.File != settings.File {
		return file.Close() // a shutdown or a reload came first
	}
	g.proxy.AccessLog.Redirect(file)
	return nil
}
