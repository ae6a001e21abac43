package dashboard

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// The page can load nothing but its own files, and Trusted Types make the
// browser refuse to parse any string as markup.
var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "no-referrer",
	"X-Content-Type-Options":       "nosniff",
}

// loopbackNames are those that no outside site can have pointed at this machine.
// Any port goes with them, since ssh may forward another.
var loopbackNames = []string{"127.0.0.1", "localhost", "::1"}

const wrongAddress = `This is Hubward's dashboard, but this address lacks its secret, or has that of an earlier run.

Open the whole address that "hubward ui" printed in its terminal. It looks like http://127.0.0.1:<port>/<secret>/.
If you no longer have it, run "hubward ui" again. The secret keeps this machine's other users out.`

// guard lets a request through only if it is a GET, its Host is loopback, and its path
// begins with the secret. It removes the secret from the path.
func guard(secret string, next http.Handler) http.Handler {
	next = http.StripPrefix("/"+secret, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range headers {
			w.Header().Set(name, value)
		}
		given, _, hasSlash := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		case !slices.Contains(loopbackNames, strings.ToLower(host)):
			http.Error(w, "The dashboard answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
		case r.Method != http.MethodGet:
			w.Header().Set("Allow", http.MethodGet)
			http.Error(w, "The dashboard is read-only.", http.StatusMethodNotAllowed)
		case subtle.ConstantTimeCompare([]byte(given), []byte(secret)) != 1:
			http.Error(w, wrongAddress, http.StatusForbidden)
		case !hasSlash:
			http.Redirect(w, r, "/"+secret+"/", http.StatusFound)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
