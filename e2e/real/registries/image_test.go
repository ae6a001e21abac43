//go:build real && linux

package registries_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const manifestType = "application/vnd.docker.distribution.manifest.v2+json"

// image is a repository with a tag, and the same with a digest.
type image struct{ tagged, pinned string }

// push builds an image that no runtime can have cached, and stores it below
// project. The names that it returns leave the project out.
func push(project string) image {
	GinkgoHelper()
	name := "team/" + strings.ToLower(rand.Text())
	var layer, packed bytes.Buffer
	archive := tar.NewWriter(&layer)
	Expect(archive.WriteHeader(&tar.Header{Name: "name", Mode: 0o644, Size: int64(len(name))})).To(Succeed())
	Expect(archive.Write([]byte(name))).Error().To(Succeed())
	Expect(archive.Close()).To(Succeed())
	packer := gzip.NewWriter(&packed)
	Expect(packer.Write(layer.Bytes())).Error().To(Succeed())
	Expect(packer.Close()).To(Succeed())

	repository := "http://" + plainHost + "/v2/" + project + name
	blob := func(mediaType string, data []byte) string {
		upload := send(http.MethodPost, repository+"/blobs/uploads/", "", nil).Get("Location")
		send(http.MethodPut, upload+"&digest="+digest(data), "application/octet-stream", data)
		return fmt.Sprintf(`{"mediaType":%q,"size":%d,"digest":%q}`, mediaType, len(data), digest(data))
	}
	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{},"rootfs":{"type":"layers","diff_ids":[%q]}}`, runtime.GOARCH, digest(layer.Bytes()))
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[%s]}`, manifestType,
		blob("application/vnd.docker.container.image.v1+json", config), blob("application/vnd.docker.image.rootfs.diff.tar.gzip", packed.Bytes()))
	send(http.MethodPut, repository+"/manifests/1", manifestType, manifest)
	return image{tagged: name + ":1", pinned: name + "@" + digest(manifest)}
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func send(method, url, contentType string, body []byte) http.Header {
	GinkgoHelper()
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	Expect(response).To(HaveHTTPStatus(http.StatusAccepted, http.StatusCreated))
	return response.Header
}
