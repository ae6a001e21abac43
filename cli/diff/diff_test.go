package diff

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/cli/command"
)

func TestDiffSaysThatASpokesKindIsNotForTheHub(t *testing.T) {
	g := NewWithT(t)
	discovery := map[string]string{
		"/api":  `{"versions": []}`,
		"/apis": `{"groups": [{"name": "hub.hubward.dev", "versions": [{"groupVersion": "hub.hubward.dev/v1alpha1", "version": "v1alpha1"}]}]}`,

		"/apis/hub.hubward.dev/v1alpha1": `{"groupVersion": "hub.hubward.dev/v1alpha1", "resources": [{"name": "spokes", "kind": "Spoke"}]}`,
	}
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, discovery[r.URL.Path])
	}))
	defer hub.Close()
	dir := t.TempDir()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	g.Expect(os.WriteFile(kubeconfig, nil, 0o600)).To(Succeed())

	kube := command.NewConfigFlags()
	cmd := NewCommand(kube)
	kube.AddFlags(cmd.Flags())
	cmd.SetArgs([]string{"-f", "../../examples/flavor.yaml", "--kubeconfig", kubeconfig, "--server", hub.URL, "--cache-dir", dir})
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	err := cmd.Execute()
	g.Expect(err).To(MatchError(HavePrefix("a Flavor is applied on a spoke")))
	g.Expect(command.ExitCode(err)).To(Equal(exitFailed))
}
