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
	"strings"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

const (
	headerTimeout = 10 * time.Second

	// idleTimeout is longer than clients keep an idle connection, so that they are the ones to close it.
	idleTimeout = 2 * time.Minute

	// warningCode marks the warnings that Kubernetes clients show.
	warningCode = 299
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

// IsUpgrade reports whether a request asks for another protocol, such as WebSocket or SPDY.
func IsUpgrade(r *http.Request) bool { return r.Header.Get("Upgrade") != "" }

var errSpliced = errors.New("the connection was upgraded, and has ended")

// Forward passes a request on, and its answer back unless check refuses that. It splices the connections
// only after a 101 that was asked for. rewrite runs after the headers that Connection names are gone, so a
// client cannot drop those that it sets.
func Forward(w http.ResponseWriter, r *http.Request, transport http.RoundTripper, rewrite func(out *http.Request), check func(*http.Response) error) {
	(&httputil.ReverseProxy{
		Transport: transport,
		Rewrite:   func(request *httputil.ProxyRequest) { rewrite(request.Out) },
		ModifyResponse: func(answer *http.Response) error {
			switch err := check(answer); {
			case err != nil:
				return err
			case answer.StatusCode == http.StatusSwitchingProtocols:
				return spliceUpgrade(w, r, answer)
			case IsUpgrade(r):
				w.Header().Set("Connection", "close")
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, errSpliced) {
				Fail(w, r, err)
			}
		},
		ErrorLog: debugLog(r.Context()),
	}).ServeHTTP(w, r)
}

// spliceUpgrade takes the place of ReverseProxy's own, which drops a download's end if a ping finds the
// sender gone. The proxy closes the answer.
func spliceUpgrade(w http.ResponseWriter, r *http.Request, answer *http.Response) error {
	backend, ok := answer.Body.(duplex)
	if !ok || !IsUpgrade(answer.Request) {
		return errors.New("the cluster switched to a protocol that was not asked for")
	}
	if front, err := hijack(w, switching, answer.Header); err == nil {
		defer front.Close()
		join(r.Context(), front, backend)
	}
	return errSpliced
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
func Fail(w http.ResponseWriter, r *http.Request, err error) {
	if strings.HasSuffix(r.URL.Path, ProxyPath+"/api") || strings.HasSuffix(r.URL.Path, ProxyPath+"/version") {
		// kubectl and Helm begin with these. They drop the message of a refusal there, but print a warning.
		warning, _ := utilnet.NewWarningHeader(warningCode, "-", text.Line(err.Error(), wire.MaxMessageBytes)) // That line is fit for it.
		w.Header().Set("Warning", warning)
	}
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
