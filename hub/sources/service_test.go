package sources

import (
	"bytes"
	"context"
	"crypto/rand"
	"testing"

	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

type recorder struct {
	grpc.ServerStream
	bytes.Buffer

	ctx     context.Context
	largest int
}

func (r *recorder) Context() context.Context { return r.ctx }

func (r *recorder) Send(piece *linkv1.DownloadResponse) error {
	r.largest = max(r.largest, len(piece.GetData()))
	_, err := r.Write(piece.GetData())
	return err
}

func TestAnArchiveGoesOnlyToTheClustersThatItIsPlacedOn(t *testing.T) {
	g, ctx, api, catalog := NewWithT(t), t.Context(), fake.NewClientBuilder().Build(), placement.NewCatalog("hub")
	placed, other := make([]byte, 2*source.ChunkBytes), []byte("another policy's")
	g.Expect(rand.Read(placed)).Error().To(Succeed())
	for _, archive := range [][]byte{placed, other} {
		g.Expect(storeOf(api, catalog).Put(ctx, archive)).To(Succeed())
	}

	policy := &hubv1.ClusterBundlePolicy{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	policy.Spec.Placement.ClusterNames, policy.Spec.Template.Artifact = []string{"eu"}, &spokev1.Artifact{URL: "oci://registry.example.com/shop:1"}
	kind := kinds.OfPolicy(policy)
	content, name, err := render.ContentOf(kind, policy)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(revision.Save(ctx, api, "hub", kind.Key(policy), nil, revision.Wanted{History: rollout.History{{Name: name, Number: 1}}, Content: content})).To(Succeed())
	// The second pin must change nothing.
	for _, archive := range [][]byte{placed, other} {
		stored, err := revision.List(ctx, api, "hub", kind.Key(policy))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(revision.SetPin(ctx, api, stored[0], policy.Spec.Template.Artifact.URL, source.Pin{Digest: source.Digest(archive)})).To(Succeed())
		catalog.Add(stored[0].Object, policy)
	}

	download := func(cluster string, archive []byte, offset int) (*recorder, codes.Code) {
		service := NewService(api, catalog, func(context.Context) (*hubv1.Spoke, error) {
			return &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: cluster}}, nil
		})
		got := &recorder{ctx: ctx}
		return got, status.Code(service.Download(&linkv1.DownloadRequest{Key: wire.Key(kind.Key(policy)), Digest: source.Digest(archive), Offset: uint32(offset)}, got))
	}
	for _, offset := range []int{0, source.ChunkBytes + 7, len(placed)} {
		got, code := download("eu", placed, offset)
		g.Expect(code).To(Equal(codes.OK))
		g.Expect(bytes.Equal(got.Bytes(), placed[offset:])).To(BeTrue(), "from %d", offset)
		g.Expect(got.largest).To(BeNumerically("<=", pieceBytes))
	}
	for cluster, archive := range map[string][]byte{"us": placed, "eu": other} {
		got, code := download(cluster, archive, 0)
		g.Expect(code).To(Equal(codes.PermissionDenied))
		g.Expect(got.Len()).To(BeZero())
	}
}
