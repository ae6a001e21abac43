package hostfiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// runtimeJSON is a daemon.json and an auth.json in one, as the runtimes decode them.
type runtimeJSON struct {
	Mirrors  []string                         `json:"registry-mirrors"`
	Insecure []string                         `json:"insecure-registries"`
	Auths    map[string]struct{ Auth string } `json:"auths"`
	LogOpts  map[string]string                `json:"log-opts"`

	// rest has every other key, with its value less white space.
	rest map[string]string
}

func readAsRuntime(data []byte) (runtimeJSON, error) {
	r := runtimeJSON{Auths: map[string]struct{ Auth string }{}, rest: map[string]string{}}
	if data = bytes.TrimPrefix(data, []byte("\ufeff")); len(bytes.TrimSpace(data)) == 0 {
		return r, nil
	}
	var all map[string]json.RawMessage
	if err := json.Unmarshal(data, &all); err != nil {
		return r, err
	}
	for key, value := range all {
		var compact bytes.Buffer
		switch {
		case key == "registry-mirrors", key == "insecure-registries", strings.EqualFold(key, "auths"):
		case strings.EqualFold(key, "registry-mirrors"), strings.EqualFold(key, "insecure-registries"):
			return r, errors.New("dockerd refuses a key in another case")
		case json.Compact(&compact, value) == nil:
			r.rest[key] = compact.String()
		}
	}
	err := json.Unmarshal(data, &r)
	return r, err
}

// FuzzSettings holds that settings take effect in any JSON file and leave the rest as it is, that making
// them again changes nothing, and that undoing them gives the original and keeps what was added since.
func FuzzSettings(f *testing.F) {
	for _, seed := range []string{
		"", "null", "\v{}", "\ufeff{}", `{"mtu": 9007199254740993, "labels": ["a<b"], "\u00e9\"": 1e999}`,
		`{"registry-mirrors": ["https://old.io"], "insecure-registries": ["b.io", "a.io"]}`,
		`{"insecure-registries": null, "auths": null}`,
		`{"auths": {"m.io": {"auth": "b2xk", "email": "a"}, "quay.io": {"auth": "YTpi"}}, "credHelpers": {}}`,
		`{"log-opts": {"max-size": "1m"}, "log-opts": {"max-file": "3"}}`,
		`{"auths": {"b.io": {"auth": "YTpi"}}, "auths": {"c.io": {"auth": "YTpi"}}}`,
		`{"auths": {"b.io": {"auth": "YTpi"}}, "auths": null, "insecure-registries": [null]}`,
		`{"auths": {}, "Auths": {"m.io": {"auth": "b2xk"}}}`,
	} {
		f.Add(seed)
	}
	const login = "bmV3"
	claims := []Claim{
		{Setting: &Setting{Key: "registry-mirrors", Value: `["https://m.io"]`}},
		{Setting: &Setting{Key: "insecure-registries", Member: "a.io"}},
		{Setting: &Setting{Section: "auths", Key: "m.io", Value: JSON(map[string]string{"auth": login})}},
	}
	f.Fuzz(func(t *testing.T, text string) {
		g, original := NewWithT(t), newFile([]byte(text), 0o640)
		applied, err := plan(item{Original: original}, original, claims)
		before, refused := readAsRuntime(original.Data)
		if refused != nil {
			return
		}
		g.Expect(err).NotTo(HaveOccurred())

		want := before
		want.Mirrors, want.Auths = []string{"https://m.io"}, map[string]struct{ Auth string }{}
		maps.Copy(want.Auths, before.Auths)
		want.Auths["m.io"] = struct{ Auth string }{login}
		if !slices.Contains(before.Insecure, "a.io") {
			want.Insecure = append(slices.Clone(before.Insecure), "a.io")
		}
		g.Expect(readAsRuntime(applied.want.Data)).To(Equal(want))

		again, err := plan(applied.after, applied.want, claims)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(again.unmet).To(BeEmpty())
		g.Expect(again.want).To(Equal(applied.want))

		// The record that an agent finds after it was killed must undo the file too.
		for _, known := range []item{again.after, applied.during} {
			undone, err := plan(known, applied.want, nil)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(undone.want).To(Equal(original))
		}

		if _, taken := before.rest["added-later"]; !taken {
			edited := bytes.Replace(applied.want.Data, []byte("{"), []byte(`{"added-later": 1,`), 1)
			undone, err := plan(again.after, original.with(edited), nil)
			g.Expect(err).NotTo(HaveOccurred())
			before.rest["added-later"] = "1"
			g.Expect(readAsRuntime(undone.want.Data)).To(Equal(before))
		}
	})
}
