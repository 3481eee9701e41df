package books;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

/** Calls ftruncate() a known number of times, and waits in known ways. The arguments name cases. */
public class Ledger {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static RandomAccessFile file;

    public interface Work {
        void run() throws Exception;
    }

    public static void main(String[] arguments) throws Exception {
        file = new RandomAccessFile("ledger", "rw");
        for (String name : arguments) {
            switch (name) {
            case "gate": gate(); break;
            case "few": cuts(30, 12); break;
            case "many": cuts(30000, 12000); break;
            case "deep": descend(200); descend(1000); break;
            case "deoptimised": deoptimised(); break;
            case "twins": twins(); break;
            case "idlers": idlers(); break;
            case "convoy": convoy(); break;
            default: throw new IllegalArgumentException(name);
            }
        }
    }

    static void gate() throws IOException {
        System.out.println("ready");
        System.in.read();
    }

    public static void note() throws IOException {
        file.setLength(0); // in note
    }

    static void cuts(int first, int second) throws IOException {
        for (int i = 0; i < first; i++)
            note(); // first cut
        for (int i = 0; i < second; i++)
            note(); // second cut
    }

    static void descend(int depth) throws IOException {
        if (depth == 0)
            cuts(3, 0);
        else
            descend(depth - 1);
    }

    static class Plain {
        void step() {}
    }

    static class Rival extends Plain {
        @Override
        void step() {}
    }

    static Plain stepper = new Plain();

    /** Loading Rival undoes the compiled code of the caller, which is on the stack just then. */
    static void upset(boolean now) throws Exception {
        if (!now)
            return;
        Class.forName("books.Ledger$Rival");
        for (int i = 0; i < 100; i++)
            note();
    }

    static void trusting(boolean upsets) throws Exception {
        stepper.step();
        upset(upsets); // upsets
        stepper.step();
    }

    static void deoptimised() throws Exception {
        for (int i = 0; i <= 50000; i++)
            trusting(i == 50000);
    }

    public static class Twin00 implements Work {
        @Override
        public void run() throws IOException {
            note();
        }
    }

    /** Each class is unloaded before the next, of the same shape, is loaded. TwinN cuts N times. */
    static void twins() throws Exception {
        ByteArrayOutputStream original = new ByteArrayOutputStream();
        try (InputStream in = Ledger.class.getResourceAsStream("Ledger$Twin00.class")) {
            for (int next; (next = in.read()) >= 0;)
                original.write(next);
        }
        for (int number = 10; number < 16; number++) {
            runTwin(original.toString("ISO-8859-1").replace("Twin00", "Twin" + number), number);
            gate();
            System.gc();
        }
    }

    static void runTwin(String text, int times) throws Exception {
        byte[] code = text.getBytes(StandardCharsets.ISO_8859_1);
        Work twin = (Work) new ClassLoader() {
            Class<?> define() {
                return defineClass(null, code, 0, code.length);
            }
        }.define().getConstructor().newInstance();
        for (int i = 0; i < times; i++)
            twin.run();
    }

    static Thread startUntilItWaits(String name, Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE)
            Thread.yield();
        return thread;
    }

    static void wantMonitor() {
        synchronized (MONITOR) {
            stepper.step();
        }
    }

    static void wantLock() {
        LOCK.lock();
        LOCK.unlock();
    }

    static void wantWork() throws InterruptedException {
        new LinkedBlockingQueue<Object>().take();
    }

    static void wantNews() throws InterruptedException {
        Object news = new Object();
        synchronized (news) {
            news.wait();
        }
    }

    static void holdBoth() throws InterruptedException {
        LOCK.lock();
        synchronized (MONITOR) {
            wantWork();
        }
    }

    static void idlers() {
        startUntilItWaits("the holder of both locks", Ledger::holdBoth);
        startUntilItWaits("the one that wants the monitor", Ledger::wantMonitor);
        startUntilItWaits("the one that wants the lock", Ledger::wantLock);
        startUntilItWaits("the one that wants news", Ledger::wantNews);
    }

    static void convoy() throws InterruptedException, IOException {
        Thread waiter;
        Object door = new Object();
        synchronized (MONITOR) {
            synchronized (door) {
                waiter = startUntilItWaits("the one at the back", () -> {
                    synchronized (door) {
                        wantMonitor();
                    }
                });
                gate();
            }
            Thread.sleep(200);
        }
        waiter.join();
    }
}
