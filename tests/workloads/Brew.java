package shop;

import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongUnaryOperator;

/**
 * Runs the cases that its arguments name, most for some seconds of CPU time: split=0.5. It is
 * written for Java 8, so that one build serves every version.
 */
public class Brew {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    public static volatile long sink;

    interface Work {
        void run() throws Throwable;
    }

    public static void main(String[] arguments) throws Throwable {
        for (String argument : arguments) {
            String[] parts = (argument + "=0").split("=");
            run(parts[0], Double.parseDouble(parts[1]));
        }
    }

    static void run(String name, double amount) throws Throwable {
        switch (name) {
        case "gate": gate(); break;
        case "split": split(amount); break;
        case "calls": repeat(amount, Brew::calls); break;
        case "nested": repeat(amount, Brew::nested); break;
        case "counted": repeat(amount, Brew::counted); break;
        case "lambdas": repeat(amount, Brew::lambdas); break;
        case "handles": repeat(amount, Brew::handles); break;
        case "digests": repeat(amount, Brew::digests); break;
        case "throwing": repeat(amount, Brew::throwing); break;
        case "garbage": repeat(amount, Brew::garbage); break;
        case "jni": jni(amount); break;
        case "future": loadLibrary(); claimVersion(99); break;
        case "forgetful": loadLibrary(); hideField("_orig_pc_offset"); break;
        case "deoptimised": deoptimised(amount); break;
        case "threads": threads(amount); break;
        case "virtual": virtual((int) amount); break;
        case "churn": churn((int) amount); break;
        default: throw new IllegalArgumentException(name);
        }
    }

    static void gate() throws Exception {
        System.out.println("ready");
        System.in.read();
    }

    static long spent() {
        return CLOCK.getCurrentThreadCpuTime();
    }

    static void repeat(double seconds, Work work) throws Throwable {
        for (long end = spent() + (long) (seconds * 1e9); spent() < end; )
            work.run();
    }

    static long stir(long value) {
        return value * 6364136223846793005L + (value >>> 29);
    }

    /** With a long to count by, the loop keeps its safepoint, which says where it came from. */
    public static long burn(long rounds) {
        long value = rounds;
        for (long i = 0; i < rounds; i++) value = stir(value); // the loop
        return sink = value;
    }

    /** With an int to count by, and a collector that may take its time, it has no safepoint. */
    static long tally(long value) {
        for (int i = 0; i < 2000; i++) value = value * 6364136223846793005L + (value >>> 29);
        return value;
    }

    static void innocent(long value) { burn(value & 1); }

    static void counted() {
        for (long i = 0; i < 100; i++) innocent(tally(sink));
    }

    static void heavy() { burn(600_000); }
    static void medium() { burn(300_000); }
    static void light() { burn(100_000); }

    /**
     * Prints the time that each part has taken. While a hypervisor holds the CPU back, the clock goes
     * on but no sample is taken. So a round that is far longer than the one before is left out.
     */
    static void split(double seconds) throws Throwable {
        long[] times = new long[3], lastRound = {Integer.MAX_VALUE};
        repeat(seconds, () -> {
            long start = spent();
            heavy();
            long second = spent();
            medium();
            long third = spent();
            light();
            long end = spent();
            if (end - start < 1.5 * lastRound[0]) {
                times[0] += second - start;
                times[1] += third - second;
                times[2] += end - third;
            }
            lastRound[0] = end - start;
        });
        System.out.println(times[0] + " " + times[1] + " " + times[2]);
    }

    /** These are so short that most samples fall in prologues, epilogues and dispatch. */
    interface Shape { int sides(); }
    abstract static class Figure implements Shape { abstract int corners(); }
    static class Line extends Figure { public int sides() { return 1; } int corners() { return 0; } }
    static class Kite extends Figure { public int sides() { return 4; } int corners() { return 4; } }
    static class Star extends Figure { public int sides() { return 9; } int corners() { return 5; } }
    static final Figure[] FIGURES = { new Line(), new Kite(), new Star() };

    static int bySides(Shape shape) { return shape.sides(); }
    static int byCorners(Figure figure) { return figure.corners(); }
    static int größe𝒳(int depth) { return depth < 2 ? 1 : größe𝒳(depth - 1) + größe𝒳(depth - 2); }

    static void calls() {
        int sum = größe𝒳(16);
        for (int i = 0; i < 3000; i++)
            sum += bySides(FIGURES[i % 3]) + byCorners(FIGURES[i % 3]);
        sink = sum;
    }

    static long inner(long rounds) { return burn(rounds) + 1; }

    static long middle(long rounds) {
        return inner(rounds) + 1; // the call of inner
    }

    static void nested() {
        for (int i = 0; i < 2000; i++)
            sink = middle(500);
    }

    static void lambdas() {
        LongUnaryOperator operator = rounds -> burn(rounds);
        operator.applyAsLong(100_000);
    }

    static long handled(long rounds) { return burn(rounds); }

    static void handles() throws Throwable {
        MethodHandle handle = MethodHandles.lookup().findStatic(
            Brew.class, "handled", MethodType.methodType(long.class, long.class));
        for (int i = 0; i < 5000; i++)
            sink = (long) handle.invokeExact(5L);
    }

    static final byte[] BYTES = new byte[1 << 16], COPY = new byte[1 << 16];

    static void digests() throws Exception {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        for (int i = 0; i < 20; i++)
            System.arraycopy(BYTES, i, COPY, 0, BYTES.length - i);
        sink = digest.digest(COPY)[0];
    }

    static final RuntimeException FAILURE = new RuntimeException();

    static void thrower(int depth) {
        if (depth == 0)
            throw FAILURE;
        thrower(depth - 1);
    }

    static void throwing() {
        for (int i = 0; i < 100; i++) {
            try {
                thrower(8);
            } catch (RuntimeException expected) {
                sink++;
            }
        }
    }

    static final Object[][] KEPT = new Object[1 << 16][];
    static int nextKept;

    /** Keeps the collector and its barriers busy. */
    static void garbage() {
        for (int i = 0; i < 10_000; i++) {
            Object[] old = KEPT[nextKept = (nextKept + 7919) % KEPT.length];
            KEPT[nextKept] = new Object[] { old == null ? null : old[1], new long[20] };
        }
    }

    static native void outward();
    static void inward() { burn(100_000); }

    /** These change what the JVM tells debuggers about itself. */
    static native void claimVersion(int version);
    static native void hideField(String name);

    static void loadLibrary() {
        System.load(System.getProperty("brew.library"));
    }

    static void jni(double seconds) throws Throwable {
        loadLibrary();
        repeat(seconds, Brew::outward);
    }

    /** Compiled code counts on there being only one of these, until the second is loaded. */
    static class Plain { int value() { return 1; } }
    static class Fancy extends Plain { int value() { return 2; } }
    static Plain plain = new Plain();

    static int trusting(Work work) throws Throwable {
        work.run(); // the call that outlasts its code
        return plain.value();
    }

    static void betray(double seconds) throws Throwable {
        plain = (Plain) Class.forName("shop.Brew$Fancy").getDeclaredConstructor().newInstance();
        repeat(seconds, () -> burn(100_000));
    }

    static void deoptimised(double seconds) throws Throwable {
        Work[] idle = { () -> { }, () -> sink++, () -> sink-- };
        for (int i = 0; i < 50_000; i++)
            trusting(idle[i % 3]);
        trusting(() -> betray(seconds));
    }

    static Thread started(String name, Work work) {
        Thread thread = new Thread(unchecked(work), name);
        thread.start();
        return thread;
    }

    static Runnable unchecked(Work work) {
        return () -> {
            try {
                work.run();
            } catch (Throwable failure) {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        };
    }

    static void threads(double seconds) throws Throwable {
        Thread wide = started("Zählwerk für 计算 und mehr 😀", () -> repeat(seconds, Brew::light));
        started("a thread with a long name, before", () -> {
            repeat(seconds, Brew::medium);
            System.gc();
            Thread.currentThread().setName("a thread with a long name, after");
            repeat(2 * seconds, Brew::heavy);
        }).join();
        wide.join();
    }

    static void descend(int depth, int rounds) {
        if (depth > 0) {
            descend(depth - 1, rounds);
            return;
        }
        for (int i = 0; i < rounds; i++) {
            burn(1_000_000);
            LockSupport.parkNanos(1000);
        }
    }

    static void steady(int rounds) {
        for (int i = 0; i < rounds; i++)
            burn(1_000_000);
    }

    /** A virtual thread has no clock of its own. */
    static void virtual(int rounds) throws Throwable {
        for (Runnable work : new Runnable[] { () -> steady(rounds), () -> descend(100, rounds) })
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                .invoke(null, work)).join();
    }

    /** The mould for classes that differ only in a digit. */
    public static class Made_X implements Runnable {
        public void run() {
            for (int i = 0; i < 400; i++)
                made_X();
        }

        static void made_X() {
            long value = sink;
            for (long bit = 1; bit != 0; bit <<= 1) // not counted, so it keeps its safepoint
                value = value * 31 + (value >>> 7);
            sink = value;
        }
    }

    static class Loader extends ClassLoader {
        Runnable make(byte[] mould, int digit) throws Exception {
            byte[] bytes = new String(mould, StandardCharsets.ISO_8859_1)
                .replace("ade_X", "ade_" + digit).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    /** Each runs only the class with its own digit. */
    static void witness_0(Runnable made) { made.run(); }
    static void witness_1(Runnable made) { made.run(); }
    static void witness_2(Runnable made) { made.run(); }

    static void generation(byte[] mould, int number) throws Throwable {
        Runnable made = new Loader().make(mould, number % 3);
        // Most are gone before their samples are read, and some outlast that.
        repeat(number % 20 == 19 ? 0.2 : 0.003, () -> {
            if (number % 3 == 0) witness_0(made);
            if (number % 3 == 1) witness_1(made);
            if (number % 3 == 2) witness_2(made);
        });
    }

    static void churn(int generations) throws Throwable {
        ByteArrayOutputStream mould = new ByteArrayOutputStream();
        try (InputStream file = Brew.class.getResourceAsStream("Brew$Made_X.class")) {
            for (int next; (next = file.read()) >= 0; )
                mould.write(next);
        }
        for (int number = 0; number < generations; number++) {
            generation(mould.toByteArray(), number);
            System.gc();
        }
        System.out.println(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
