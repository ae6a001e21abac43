package dashboard_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/hubward/hubward/e2e/lab"
)

// startBrowser starts the machine's own Chromium, which can look up no name.
// chromedp turns its sandbox off only for root.
func startBrowser() (_ context.Context, stop func(), _ error) {
	program, err := exec.LookPath(cmp.Or(os.Getenv("HUBWARD_CHROMIUM"), "chromium"))
	if err != nil {
		return nil, nil, fmt.Errorf("install Chromium (on Debian: apt-get install chromium), or name one in HUBWARD_CHROMIUM: %w", err)
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program),
		chromedp.WSURLReadTimeout(2 * time.Minute),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})...)
	browser, cancel := chromedp.NewContext(allocator)
	stop = func() {
		cancel()
		release()
	}
	if err := chromedp.Do(browser, chromedp.Navigate("about:blank")); err != nil {
		stop()
		return nil, nil, fmt.Errorf("starting %s: %w", program, err)
	}
	return browser, stop, nil
}

// startUI runs `hubward ui`, and returns the address that it prints.
func startUI(l *lab.Lab, hub *lab.Cluster, flags ...string) (address string, stop func(), _ error) {
	ctx, cancel := context.WithCancel(context.Background())
	cmd := hub.Command(ctx, l.Binary("hubward"), append([]string{"ui"}, flags...)...)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	stop = func() {
		cancel()
		_ = cmd.Wait() // It was killed.
	}
	if err == nil {
		address, err = bufio.NewReader(out).ReadString('\n')
	}
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("starting hubward ui: %w: %s", err, complaints.String())
	}
	return strings.TrimSpace(address), stop, nil
}
