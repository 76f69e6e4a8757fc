function selftest(varargin)
%SELFTEST Checks every function of the package against your own fft and xcorr.
%   ambfunc.selftest
%   ambfunc.selftest('Device', 'cuda')
%
%   Prints a line for each check, and ends in an error if any has failed. Without xcorr it
%   uses conv. The check against your own ambgfun is listed as skipped if you have none.
%
%   See also ambfunc.build, ambfunc.compare.
    checks = {
        'caf', @check_caf, 'fft'
        'snapshots', @check_snapshots, 'fft'
        'doppler', @check_doppler, 'fft'
        'rangeDoppler, pulses', @check_pulses, 'fft'
        'rangeDoppler, FMCW', @check_fmcw, 'fft'
        'exact', @check_exact, 'fft'
        'ambgfun', @check_ambgfun, 'fft'
        'ambgfun, beside yours', @check_own_ambgfun, 'ambgfun'
        'cancel', @check_cancel, 'fft'
        'detect', @check_detect, 'fft'
        'radar', @check_radar, 'fft'
        'read', @check_read, 'fft'
        'compare', @check_compare, 'fft'
    };
    tolerances = struct('single', 2e-6, 'double', 1e-13);
    failures = 0;
    skipped = 0;
    for i = 1:size(checks, 1)
        [name, check, needed] = checks{i, :};
        if isempty(which(needed))
            fprintf('skipped  %-22s there is no %s\n', name, needed);
            skipped = skipped + 1;
            continue
        end
        for type = {'single', 'double'}
            [passed, remark] = judge(check, type{1}, tolerances.(type{1}), varargin);
            verdicts = {'FAILED', 'ok'};
            fprintf('%-8s %-22s %s, %s\n', verdicts{1 + passed}, name, type{1}, remark);
            failures = failures + ~passed;
        end
    end
    if failures > 0
        error('ambfunc:selftest', '%d check(s) failed', failures);
    end
    fprintf('Nothing failed, and %d check(s) were skipped.\n', skipped);
end

function [passed, remark] = judge(check, type, tolerance, settings)
    try
        [got, want] = check(type, settings);
        assert(isa(got, type), 'the result is %s', class(got));
        assert(isequal(size(got), size(want)), 'the result is %s', mat2str(size(got)));
        distance = norm(double(got(:)) - want(:)) / norm(want(:));
        passed = distance <= tolerance;
        remark = sprintf('relative error %.1e', distance);
    catch cause
        passed = false;
        remark = cause.message;
    end
end

function z = noise(rows, columns, seed)
    % Doubles that single holds exactly. They are the same each time, and leave randn alone.
    n = reshape(1:rows * columns, rows, columns);
    % Without the square, two seeds would be echoes of each other.
    uniform = @(step) mod(1e4 * sin(step * n .^ 2 + seed), 1);
    z = double(single(sqrt(-log(1 - uniform(12.9))) .* exp(2j * pi * uniform(78.2))));
end

function sums = correlated(x, y, most_lag)
    if isempty(which('xcorr'))
        sums = conv(x, conj(flipud(y)));
        sums = sums(numel(y) + (-most_lag:most_lag));
    else
        sums = xcorr(x, y, most_lag);
    end
end

function [ref, surv, snap_shot] = frame()
    % 20 blocks of 50 samples, and 12 lags.
    ref = noise(1000, 1, 1);
    surv = noise(1000, 1, 2);
    snap_shot = zeros(19, 12);
    for b = 1:19
        first = 50 * (b - 1);
        sums = correlated(surv(first + (1:100)), [ref(first + (1:50)); zeros(50, 1)], 11);
        snap_shot(b, :) = sums(12:end).';
    end
end

function [got, want] = check_caf(type, settings)
    [ref, surv, snap_shot] = frame();
    [got, doppler, lag] = ambfunc.caf(cast(ref, type), cast(surv.', type), ...
                                      'Nblock', 20, 'Ncell', 12, settings{:});
    assert(isequal(doppler, (-16:15).') && isequal(lag, (0:11).'), 'the axes are wrong');
    want = fftshift(fft(snap_shot, 2^nextpow2(20), 1), 1);
end

function [got, want] = check_snapshots(type, settings)
    [ref, surv, want] = frame();
    got = ambfunc.snapshots(cast(ref, type), cast(surv, type), ...
                            'Nblock', 20, 'Ncell', 12, settings{:});
end

function [got, want] = check_doppler(type, settings)
    pages = reshape(noise(1013, 12, 3), 1013, 6, 2);
    got = ambfunc.doppler(cast(pages, type), settings{:});
    want = fftshift(fft(pages, 1024, 1), 1);
end

function [got, want] = check_pulses(type, settings)
    pulses = noise(64, 24, 4);
    sent = noise(16, 1, 5);
    got = ambfunc.rangeDoppler(cast(pulses, type), 'Replica', cast(sent, type), ...
                               'Correlation', 'circular', settings{:});
    want = fftshift(fft(ifft(fft(pulses) .* conj(fft(sent, 64))), [], 2), 2);
end

function [got, want] = check_fmcw(type, settings)
    beat = real(noise(64, 24, 6));
    weights = 1:24;
    got = ambfunc.rangeDoppler(cast(beat, type), 'Window', weights, settings{:});
    want = fftshift(fft2(beat .* weights), 2);
end

function [got, want] = check_exact(type, settings)
    ref = noise(500, 1, 7);
    surv = noise(500, 1, 8);
    shifts = [-31, 0, 4.7];
    got = ambfunc.exact(cast(ref, type), cast(surv, type), 'SampleRate', 1e3, ...
                        'DopplerHz', shifts, 'FirstLag', -9, 'Ncell', 19, settings{:});
    want = zeros(3, 19);
    for i = 1:3
        want(i, :) = correlated(surv, ref .* exp(2j * pi * shifts(i) * (0:499).' / 1e3), 9).';
    end
end

function [got, want] = check_ambgfun(type, settings)
    x = noise(12, 1, 9);
    got = ambfunc.ambgfun(cast(x, type), 1200, 100, settings{:});
    padded = [zeros(11, 1); x; zeros(11, 1)];
    products = padded((0:11).' + (1:23)) .* conj(x);
    want = abs(fftshift(fft(products, 32, 1), 1)) / norm(x)^2;
end

function [got, want] = check_own_ambgfun(type, settings)
    x = noise(12, 1, 9);
    y = 2 * noise(12, 1, 10);
    [got, delay, doppler] = ambfunc.ambgfun(cast(x, type), cast(y, type), 1200, [100, 100], ...
                                            settings{:});
    [want, own_delay, own_doppler] = ambgfun(x, y, 1200, [100, 100]);
    is_near = @(ours, own) isequal(size(ours), size(own)) && norm(ours - own) <= 1e-12 * norm(own);
    assert(is_near(delay, own_delay) && is_near(doppler, own_doppler), 'the axes differ');
end

function [got, want] = check_cancel(type, settings)
    ref = noise(400, 1, 11);
    surv = noise(400, 1, 12) + ref;
    surv = double(single(surv));
    taps = {'Taps', 4, 'FirstLag', 0};
    got = ambfunc.cancel(cast(ref, type), cast(surv, type), taps{:}, settings{:});
    copies = toeplitz(ref, [ref(1), zeros(1, 3)]);
    % The diagonal's load, which keeps a narrowband reference solvable.
    loads = struct('single', 3e-7, 'double', 1e-13);
    normal = copies' * copies + loads.(type) * norm(ref)^2 * eye(4);
    want = surv - copies * (normal \ (copies' * surv));
end

function [got, want] = check_detect(type, settings)
    cells = 1 + abs(real(noise(24, 20, 13)));
    cells(9, 14) = 100;
    cells = double(single(cells));
    [targets, mask, threshold] = ambfunc.detect(cast(cells, type), 'Values', 'power', ...
        'Guard', [1, 1], 'Train', [2, 2], 'Factor', 8, settings{:});
    assert(isequal([targets.frame, targets.row, targets.col], [1, 9, 14]), 'the target is wrong');
    assert(isequal(mask, cells == 100), 'the mask is wrong');
    ring = ones(7);
    ring(3:5, 3:5) = 0;
    got = threshold(4:end - 3, 4:end - 3);
    want = 8 * conv2(cells, ring, 'valid') / 40;
end

function [got, want] = check_radar(type, settings)
    % An echo 7 samples late at 120 Hz, under a direct signal. Two frames of half a second.
    fs = 2e4;
    ref = noise(fs, 1, 14);
    turning = exp(2j * pi * 120 * (0:fs - 1).' / fs);
    surv = ref + 0.02 * circshift(ref, 7) .* turning + 0.1 * noise(fs, 1, 15);
    [targets, info, maps] = ambfunc.radar(cast(ref, type), cast(surv, type), 'SampleRate', fs, ...
        'MaxDoppler', 300, 'MaxRange', 6e5, 'Cpi', 0.5, settings{:});
    assert(isequal(targets.frame, [1; 2]), 'the echo is not listed once in each frame');
    assert(all(abs(targets.doppler_hz - 120) < 1), 'the Doppler shift is wrong');
    assert(all(info.lag(targets.col) == 7), 'the lag is wrong');
    got = abs(maps(targets.row(2), targets.col(2), 2));
    want = max(max(abs(double(maps(:, :, 2)))));
end

function [got, want] = check_read(type, ~)
    want = noise(5, 3, 16);
    x = cast(want, type); %#ok<NASGU>
    file = [tempname(), '.mat'];
    save(file, 'x', '-v7');
    tidy = onCleanup(@() delete(file));
    got = ambfunc.read([file, ':x']);
end

function [got, want] = check_compare(type, ~)
    spectrum = fft(cast(noise(16, 5, 17), type));
    assert(ambfunc.compare(spectrum, spectrum), 'an array does not match itself');
    [matches, report] = ambfunc.compare(conj(spectrum), spectrum);
    assert(~matches && isequal(report.causes, {'conjugated'}), 'the cause is wrong');
    got = cast(report.error, type);
    want = 2 * norm(imag(double(spectrum(:)))) / norm(double(spectrum(:)));
end
