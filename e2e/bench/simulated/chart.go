package simulated

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// awaitChart returns once a bundle's chart, if it has one, has been downloaded.
func (s *store) awaitChart(apply *linkv1.Apply) error {
	var spec spokev1.BundleSpec
	if err := json.Unmarshal(apply.GetSpec(), &spec); err != nil || spec.Chart == nil {
		return err
	}
	return wait.PollUntilContextCancel(s.life, time.Second, true, func(ctx context.Context) (bool, error) {
		err := s.download(ctx, &linkv1.DownloadRequest{Key: apply.GetKey(), Digest: spec.Chart.Digest})
		if err != nil && ctx.Err() == nil {
			log.Print("a simulated spoke will download its chart again: ", err)
		}
		return err == nil, nil
	})
}

// download uses a connection of its own, as a real spoke does. It checks the digest, and keeps nothing.
func (s *store) download(ctx context.Context, request *linkv1.DownloadRequest) error {
	conn, err := (*s.dial.Load())()
	if err != nil {
		return err
	}
	defer conn.Close()
	digest := sha256.New()
	stream, err := linkv1.NewSourceServiceClient(conn).Download(ctx, request)
	for err == nil {
		var piece *linkv1.DownloadResponse
		piece, err = stream.Recv()
		digest.Write(piece.GetData())
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if got := fmt.Sprintf("sha256:%x", digest.Sum(nil)); got != request.GetDigest() {
		return fmt.Errorf("the hub sent %s in place of %s", got, request.GetDigest())
	}
	return nil
}
