package registry_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pelletier/go-toml/v2"
	"golang.org/x/tools/txtar"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
)

// FuzzContainerdConfig runs the agent on a node with any config.toml and any file that it imports. It holds
// that the agent comes to an end, changes no setting but config_path, changes nothing the second time, and
// leaves the node as it was.
func FuzzContainerdConfig(f *testing.F) {
	const importedTOML = "/etc/containerd/conf.d/a.toml"
	versions := []string{"1.6.20", "1.7.27", "2.1.4", "2.2.1", "2.3.4"}
	for i, seed := range [][2]string{
		{v1Table + toA},
		{"\ufeff" + v2 + v2Table + "  config_path = \"\"  # theirs\r\n"},
		{v3 + v3Table + toList},
		{v2 + imports + discards + v2Table + toList, v2 + runc},
		{v3 + imports + localPulls, v2 + v2Table + "config_path = '../../a'\n"},
		{v2 + "imports = ['conf.d/a.toml']\n", "imports = ['../config.toml']\n" + strings.TrimSpace(v2Table)},
		{v2 + v2Table + "# config_path = \"/etc/containerd/certs.d\" # set by Hubward\nconfig_path = ''\n"},
		{v2 + "[plugins.'io.containerd.grpc.v1.cri']\nregistry.config_path = \"\"\"\n\"\"\"\n"},
		{v3 + v3Table + "config_path = \"/a\\u0007:/b\"\n"},
	} {
		f.Add(seed[0], seed[1], uint8(i))
		f.Add(seed[0], seed[1], uint8(2))
	}
	layouts, _ := filepath.Glob("testdata/layouts/*.txtar")
	for _, layout := range layouts {
		archive, err := txtar.ParseFile(layout)
		NewWithT(f).Expect(err).NotTo(HaveOccurred())
		for _, file := range archive.Files {
			if filepath.Base(file.Name) == "config.toml" {
				f.Add(string(file.Data), "", uint8(1))
			}
		}
	}
	e := entry("a", oneMirror)
	f.Fuzz(func(t *testing.T, main, imported string, version uint8) {
		n := newNode(t, "containerd://"+versions[int(version)%len(versions)])
		n.options.ManageContainerdConfig = true
		n.restartAgent()
		// The agent waits for whoever has just emptied a file.
		theirs := files{configTOML: cmp.Or(main, "\n"), importedTOML: cmp.Or(imported, "\n")}
		for name, text := range theirs {
			n.write(name, text)
		}
		before := n.tree()

		result := n.result(e)
		n.Expect(result.State).To(BeElementOf(spokev1.StateReady, spokev1.StateFailed), result.Message)
		applied := n.tree()
		for name, text := range theirs {
			if edited := n.read(name); edited != text {
				n.Expect(result).To(beReady())
				n.Expect(otherSettings(n, edited)).To(Equal(otherSettings(n, text)))
			}
		}

		n.restartAgent()
		n.Expect(n.result(e).State).To(Equal(result.State))
		n.Expect(n.tree()).To(Equal(applied))

		n.Expect(n.sync().Results).To(BeEmpty())
		n.Expect(n.tree()).To(Equal(before))
	})
}

// otherSettings returns the values of a TOML file by their full names, except config_path.
func otherSettings(n *node, text string) map[string]string {
	var file map[string]any
	n.Expect(toml.Unmarshal(engine.BlankBOM([]byte(text)), &file)).To(Succeed())
	settings := map[string]string{}
	var add func(parent string, table map[string]any)
	add = func(parent string, table map[string]any) {
		for key, value := range table {
			if inner, isTable := value.(map[string]any); isTable {
				add(fmt.Sprintf("%s%q.", parent, key), inner)
			} else if key != "config_path" {
				settings[parent+key] = fmt.Sprint(value)
			}
		}
	}
	add("", file)
	return settings
}
