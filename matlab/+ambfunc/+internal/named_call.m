function given = named_call(maps, given)
%NAMED_CALL Turns the function and the inputs that follow so many MAPS into names and values.
    inputs = struct('caf', {{'Ref', 'Surv'}}, 'exact', {{'Ref', 'Surv'}}, ...
                    'doppler', {{'Snapshots'}}, 'rangedoppler', {{'Echo'}});
    if numel(given) <= maps || ~(ischar(given{maps + 1}) || isstring(given{maps + 1}))
        return
    end
    name = lower(char(given{maps + 1}));
    if ~isfield(inputs, name)
        return
    end
    names = inputs.(name);
    last = maps + 1 + numel(names);
    if numel(given) < last
        error('ambfunc:invalid_input', '%s is missing', lower(names{numel(given) - maps}));
    end
    pairs = [names; given(maps + 2:last)];
    given = [given(1:maps), {'Function', name}, pairs(:).', given(last + 1:end)];
end
