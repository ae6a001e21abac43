package copilot

import (
	"encoding/base64"
	"net/url"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

// parseServer returns nil for what is no registry's URL.
func parseServer(server string) *url.URL {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "" || u.Fragment != "" {
		return nil
	}
	u.Host = strings.ToLower(u.Host)
	return u
}

func hostOf(host manifest.Field) string {
	if u := parseServer(manifest.Peek[string](host.At("server"))); u != nil {
		return u.Host
	}
	return ""
}

// registry converts an item of hostConfigs. runtime-copilot writes it into the
// hosts.toml of the server's own host, so it is never another registry's mirror.
func registry(o *manifest.Object, host manifest.Field) spokev1.Registry {
	written := manifest.Take[string](host.At("server"))
	server := parseServer(written)
	if server == nil {
		host.At("server").Refuse("must be a URL such as https://registry.example.com:5000")
		server = &url.URL{}
	} else if !strings.Contains(written, "://") {
		host.At("server").Note("has no scheme, so runtime-copilot did not apply it; it is taken as https")
	}
	r := spokev1.Registry{Name: server.Host}
	if root := apiRoot(server.Path, host.At("override_path")); root != "/v2" {
		// Only a mirror has a path.
		r.Fallback = new(false)
		r.Mirrors = []spokev1.Mirror{{
			URL:          server.Scheme + "://" + server.Host + root,
			Capabilities: slices.Compact(slices.Sorted(slices.Values(manifest.Take[[]spokev1.Capability](host.At("capabilities"))))),
			Connection:   connection(o, host, server),

			// This is the registry itself, which the nodes give its pull secrets already.
			AllowPullSecrets: server.Scheme == "http",
		}}
		return r
	}
	granted := manifest.Take[[]spokev1.Capability](host.At("capabilities"))
	if len(granted) > 0 && (!slices.Contains(granted, spokev1.CapabilityPull) || !slices.Contains(granted, spokev1.CapabilityResolve)) {
		host.At("capabilities").Warn("dropped: only a mirror can be limited, so these settings hold for every request to the registry")
	} else if len(granted) > 0 && !slices.Contains(granted, spokev1.CapabilityPush) {
		host.At("capabilities").Note("only a mirror can be limited, so these settings hold for a push too")
	}
	r.PlainHTTP, r.Connection = server.Scheme == "http", connection(o, host, server)
	return r
}

// apiRoot returns the path at which containerd finds the registry's API.
func apiRoot(given string, override manifest.Field) string {
	root := path.Join("/", given)
	if slices.Contains(strings.Split(root, "/"), "v2") && manifest.Take[bool](override) {
		return root
	}
	override.Drop("Hubward takes only a path with a v2 segment as it is, and adds /v2 to this one")
	if path.Base(root) == "v2" {
		return root
	}
	return path.Join(root, "v2")
}

func connection(o *manifest.Object, host manifest.Field, server *url.URL) spokev1.Connection {
	c := spokev1.Connection{InsecureSkipVerify: manifest.Take[bool](host.At("skip_verify"))}
	if name := manifest.Take[string](host.At("ca_secret_ref")); name != "" {
		host.At("ca_secret_ref").Note("runtime-copilot does not read it, and Hubward does: that Secret needs the key ca.crt")
		c.CASecretRef = &spokev1.LocalReference{Name: name}
	}

	login, from := server.User, host.At("server")
	for _, key := range host.At("header").Keys() {
		header := host.At("header", key)
		if !strings.EqualFold(key, "Authorization") {
			continue
		}
		if basic := basicLogin(manifest.Peek[string](header)); basic != nil && login == nil {
			login, from = basic, header
			header.Strip()
		} else {
			header.Note("stays a header, which whoever may read a NodeState can see; prefer credentialsSecretRef")
		}
	}
	if login != nil {
		password, _ := login.Password()
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: names.Child(o.Name, server.Host)},
			Data:       map[string][]byte{corev1.BasicAuthUsernameKey: []byte(login.Username()), corev1.BasicAuthPasswordKey: []byte(password)},
		}
		o.Produce(secret, "")
		from.Note("its login moves into the Secret %s", secret.Name)
		c.CredentialsSecretRef = &spokev1.LocalReference{Name: secret.Name}
	}
	c.Headers = manifest.Take[map[string]spokev1.HeaderValue](host.At("header"))
	return c
}

func basicLogin(header string) *url.Userinfo {
	scheme, encoded, _ := strings.Cut(header, " ")
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	username, password, found := strings.Cut(string(decoded), ":")
	if err != nil || !found || !strings.EqualFold(scheme, "Basic") {
		return nil
	}
	return url.UserPassword(username, password)
}
