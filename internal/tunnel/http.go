package tunnel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	headerTimeout = 10 * time.Second

	// idleTimeout is longer than clients keep an idle connection, so that they are the ones to close it.
	idleTimeout = 2 * time.Minute
)

// NewServer returns an HTTP/1.1 server that ends with ctx, as its requests do. Unlike HTTP/2, that
// gives each request a connection, and so flow control, of its own.
func NewServer(ctx context.Context, handler http.Handler) *http.Server {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          debugLog(ctx),
	}
	context.AfterFunc(ctx, func() { server.Close() })
	return server
}

// Serve runs such a server, and returns nil once ctx has ended.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	if err := NewServer(ctx, handler).Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// Forward passes a request on, and its answer back. It splices an upgraded connection only after a 101.
// rewrite runs after the headers that Connection names are gone, so a client cannot drop those that it sets.
func Forward(w http.ResponseWriter, r *http.Request, transport http.RoundTripper, rewrite func(out *http.Request), check func(*http.Response) error) {
	(&httputil.ReverseProxy{
		Transport:      transport,
		Rewrite:        func(request *httputil.ProxyRequest) { rewrite(request.Out) },
		ModifyResponse: check,
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, err error) { Fail(w, err) },
		ErrorLog:       debugLog(r.Context()),
	}).ServeHTTP(w, r)
}

// debugLog takes what net/http says of clients that hang up.
func debugLog(ctx context.Context) *stdlog.Logger {
	return slog.NewLogLogger(logr.ToSlogHandler(log.FromContext(ctx)), slog.LevelDebug)
}

// Errorf returns an error that Fail sends with this HTTP status.
func Errorf(code int, format string, args ...any) error {
	err := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
	err.ErrStatus.Message, err.ErrStatus.Details = fmt.Sprintf(format, args...), nil
	return err
}

// Fail answers with an error, in the form that kubectl prints, and ends the connection. An error that
// is not from Errorf is a 502.
func Fail(w http.ResponseWriter, err error) {
	status := metav1.Status{Status: metav1.StatusFailure, Code: http.StatusBadGateway}
	if known, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status = known.Status()
	}
	status.APIVersion, status.Kind, status.Message = "v1", "Status", err.Error()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Connection", "close")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // The client has gone.
}
