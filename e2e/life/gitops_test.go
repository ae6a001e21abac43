package life_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// rendered is what Git would hold for the cluster both, by release.
var rendered = map[string]string{}

// installByGitOps makes a cluster a hub and its own spoke, with no Helm release.
func installByGitOps(ctx context.Context, cluster *lab.Cluster) error {
	values, err := cluster.PrepareHub(ctx)
	if err != nil {
		return err
	}
	if err := renderAndApply(ctx, cluster, lab.HubRelease, values.With(lab.Values{"replicas": 1})); err != nil {
		return err
	}
	if err := cluster.Hub().WaitReady(ctx); err != nil {
		return err
	}
	token, err := cluster.CreateToken(ctx, cluster.Name, nil)
	if err != nil {
		return err
	}
	if err := renderAndApply(ctx, cluster, lab.SpokeRelease, token.Values().With(lab.Values{"token": "", "tokenSecretRef.name": "from-vault"})); err != nil {
		return err
	}
	// It comes late, as from an operator for external secrets.
	secret := &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, "from-vault"), StringData: map[string]string{"token": token.Token}}
	if err := cluster.Client.Create(ctx, secret); err != nil {
		return err
	}
	return cluster.WaitConnected(ctx, cluster.Name)
}

func renderAndApply(ctx context.Context, cluster *lab.Cluster, release lab.Release, values lab.Values) (err error) {
	if rendered[release.Name], err = theLab.Template(ctx, release, values); err != nil {
		return err
	}
	if err := cluster.Client.Create(ctx, &corev1.Namespace{ObjectMeta: Named(release.Namespace)}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return pipe(ctx, cluster, rendered[release.Name], "apply", "--server-side")
}

// pipe gives kubectl a manifest.
func pipe(ctx context.Context, cluster *lab.Cluster, manifest string, args ...string) error {
	cmd := cluster.Command(ctx, theLab.ControlPlaneBinary("kubectl"), append(args, "--filename=-")...)
	cmd.Stdin = strings.NewReader(manifest)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl %s: %w: %s", args[0], err, out)
	}
	return nil
}

var _ = Describe("helm template | kubectl apply --server-side", func() {
	It("makes one cluster a hub and its own spoke, with the token from an existing Secret", func(ctx SpecContext) {
		Expect(rendered[lab.SpokeRelease.Name]).NotTo(ContainSubstring("\nkind: Secret\n"))
		place(ctx, both, "rendered")
		Expect(mirrored(both, "rendered")()).To(BeTrue())
	})

	It("shows no drift once the controllers have run", func(ctx SpecContext) {
		for _, manifest := range rendered {
			Expect(pipe(ctx, both, manifest, "diff", "--server-side")).To(Succeed())
		}
	})

	It("applies no hook, since kubectl would run it at once", func() {
		Expect(rendered).To(HaveEach(Not(ContainSubstring("helm.sh/hook"))))
	})

	It("renders the same each time", func(ctx SpecContext) {
		for _, release := range []lab.Release{lab.HubRelease, lab.SpokeRelease} {
			first, err := theLab.Template(ctx, release, nil)
			Expect(err).NotTo(HaveOccurred())
			Expect(theLab.Template(ctx, release, nil)).To(Equal(first))
		}
	})
})
