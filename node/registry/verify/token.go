package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/hubward/hubward/node/registry/route"
)

var challengeParameter = regexp.MustCompile(`(\w+)=(?:"([^"]*)"|([^,\s]*))`)

// bearerChallenge returns the parameters of a demand for a bearer token.
func bearerChallenge(header http.Header) (map[string]string, bool) {
	for _, challenge := range header.Values("Www-Authenticate") {
		if scheme, rest, _ := strings.Cut(challenge, " "); strings.EqualFold(scheme, "Bearer") {
			parameters := map[string]string{}
			for _, match := range challengeParameter.FindAllStringSubmatch(rest, -1) {
				parameters[strings.ToLower(match[1])] = match[2] + match[3]
			}
			return parameters, true
		}
	}
	return nil, false
}

// authorize asks the server that the challenge names for a token, and puts it
// in header.
func (p Probe) authorize(ctx context.Context, client *http.Client, challenge map[string]string, image route.Image, header http.Header) error {
	realm, err := url.Parse(challenge["realm"])
	if err != nil || realm.Host == "" {
		return errors.New("it names no token server")
	}
	query := realm.Query()
	if service := challenge["service"]; service != "" {
		query.Set("service", service)
	}
	project, ok := p.Project()
	if !ok {
		project = ""
	}
	query.Set("scope", cmp.Or(challenge["scope"], "repository:"+strings.TrimPrefix(project+"/"+image.Repository, "/")+":pull"))
	realm.RawQuery = query.Encode()

	got, err := send(ctx, client, http.MethodGet, realm.String(), p.header(true))
	if err == nil && got.status != http.StatusOK {
		err = p.refusal(got.status)
	}
	var reply struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if err == nil && (json.Unmarshal(got.body, &reply) != nil || reply.Token+reply.AccessToken == "") {
		err = errors.New("its answer holds no token")
	}
	if err != nil {
		return fmt.Errorf("asking its token server: %w", err)
	}
	header.Set("Authorization", "Bearer "+cmp.Or(reply.AccessToken, reply.Token))
	return nil
}
