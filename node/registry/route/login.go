package route

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

const bom = "\ufeff"

func (s *Server) readLogin(data map[string][]byte) error {
	login := Login{Username: string(data["username"]), Password: string(data["password"])}
	if config := data[".dockerconfigjson"]; len(config) > 0 && login == (Login{}) {
		var err error
		if login, err = s.LoginIn(config); err != nil {
			return fmt.Errorf("has a .dockerconfigjson that %w", err)
		}
	} else if err := requireKeys(data, "username", "password"); err != nil {
		return fmt.Errorf("%w; it needs username and password, or .dockerconfigjson", err)
	}
	if strings.Contains(login.Username, ":") {
		return errors.New("has a colon in the username, which HTTP cannot carry")
	}
	// A service account's JSON key is a password of many lines, so only line
	// breaks after a single line, as `echo` leaves, are taken for a mistake.
	lineBreak := strings.IndexAny(login.Password, "\r\n")
	if strings.ContainsFunc(login.Username, unicode.IsControl) || lineBreak >= 0 && strings.TrimSpace(login.Password[lineBreak:]) == "" {
		return errors.New("has a line break at the end of the username or password; remove it")
	}
	if strings.HasPrefix(login.Username, bom) || strings.HasPrefix(login.Password, bom) {
		return errors.New("has a byte order mark before the username or password; save it without one")
	}
	s.Login = &login
	return nil
}

// LoginIn returns the server's login from a Docker config.json: that of the
// longest key that names the server, or a path above it.
func (s *Server) LoginIn(config []byte) (Login, error) {
	var file struct {
		Auths map[string]struct{ Auth, Username, Password string }
	}
	if json.Unmarshal(bytes.TrimPrefix(config, []byte(bom)), &file) != nil {
		return Login{}, errors.New("is not JSON with an object named auths")
	}
	var best string
	for _, key := range slices.Sorted(maps.Keys(file.Auths)) {
		if strings.HasPrefix(location(s.Host+s.API), location(key)) && (best == "" || len(location(key)) > len(location(best))) {
			best = key
		}
	}
	if best == "" {
		return Login{}, fmt.Errorf("has no entry for %s", s.Host)
	}
	entry := file.Auths[best]
	login := Login{Username: entry.Username, Password: entry.Password}
	// The kubelet takes it with or without padding.
	if decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(entry.Auth, "=\r\n")); err == nil && len(decoded) > 0 {
		login.Username, login.Password, _ = strings.Cut(string(decoded), ":")
	}
	if login.Username == "" || login.Password == "" {
		return Login{}, fmt.Errorf("has no username and password for %s", s.Host)
	}
	return login, nil
}

// location spells a key of an auth file as "host/path/".
func location(key string) string {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://")
	host, path, _ := strings.Cut(strings.TrimSuffix(key, "/")+"/", "/")
	host = strings.TrimSuffix(strings.ToLower(host), ":443")
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		host = DockerHub
	}
	if path == "v1/" {
		path = ""
	}
	return host + "/" + strings.TrimPrefix(path, "v2/")
}
